// The plugin whose replies vectors.json gives. docs/plugin-abi.md says what it does.

#include "recod.h"

static const char description[] =
    "inputs: {n: number, t: time, f: flag, s: text, l: list, v: vector, seen: {type: list, once: true}}\n"
    "options: {weight: number, 标签: text, reverse: flag, fail_with: text}\n"
    "outputs: {n: number, t: time, f: flag, s: text, l: list, v: vector, ids: text, request: vector}\n";

static recod_text join(recod_text a, recod_text b) {
  char *bytes = recod_alloc(a.len + b.len + 1);
  __builtin_memcpy(bytes, a.bytes, a.len);
  __builtin_memcpy(bytes + a.len, b.bytes, b.len);
  return (recod_text){bytes, a.len + b.len};
}

static const char *run(recod_batch *b) {
  double weight = *recod_numbers(b, "weight");
  for (uint32_t i = 0; i < b->len && weight != 0; i++) recod_rescore(b)[i] *= weight;
  recod_set_numbers(b, "n", recod_numbers(b, "n"));
  recod_set_times(b, "t", recod_times(b, "t"));
  recod_set_flags(b, "f", recod_flags(b, "f"));
  recod_set_texts(b, "s", recod_texts(b, "s"));
  recod_set_lists(b, "l", recod_lists(b, "l"));
  recod_set_vectors(b, "v", recod_vectors(b, "v"));

  const recod_text *ids = recod_ids(b), label = *recod_texts(b, "标签");
  const double request[] = {b->now, (double)(b->seed >> 32), (uint32_t)b->seed, recod_lists(b, "seen")->len};
  recod_text *labelled = recod_alloc(b->len * sizeof *labelled);
  recod_vector *requests = recod_alloc(b->len * sizeof *requests);
  uint32_t *rows = recod_alloc(b->len * sizeof *rows);
  for (uint32_t i = 0; i < b->len; i++) {
    labelled[i] = join(label, ids[i]);
    requests[i] = (recod_vector){request, 4};
    rows[i] = b->len - 1 - i;
  }
  recod_set_texts(b, "ids", labelled);
  recod_set_vectors(b, "request", requests);
  if (*recod_flags(b, "reverse")) recod_keep(b, rows, b->len - 1);

  recod_text message = join(*recod_texts(b, "fail_with"), (recod_text){"", 0});
  if (message.len == 4 && message.bytes[0] == 't') recod_numbers(b, "wieght");
  return message.len ? message.bytes : NULL;
}

RECOD_PLUGIN(description, run)
