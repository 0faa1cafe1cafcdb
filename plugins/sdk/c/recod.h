// The C SDK for recod's plugins, for version 1 of the ABI. It needs no C library:
//
//   clang --target=wasm32 -O2 -mbulk-memory -nostdlib -Wl,--no-entry,--stack-first -o plugin.wasm plugin.c
//
// One source file includes this header, and names its description and function with RECOD_PLUGIN.
// An instance has one call at a time. Whatever a call is given is valid until it returns.
#ifndef RECOD_H
#define RECOD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A text: UTF-8 bytes with no NUL at the end.
typedef struct {
  const char *bytes;
  uint32_t len;
} recod_text;

// A vector of len numbers.
typedef struct {
  const double *numbers;
  uint32_t len;
} recod_vector;

// A list of len ids, each with a score.
typedef struct {
  const recod_text *ids;
  const double *scores;
  uint32_t len;
} recod_list;

// The items that a step sends to the plugin. Times are milliseconds since 1970.
typedef struct {
  uint32_t len;         // the number of items, at least 1
  const double *scores; // the scores that the items came with
  double now;           // the time of the request
  uint64_t seed;        // the seed of the request: derive all randomness from it

  const uint8_t *bytes_;
  double *new_scores_;
  struct recod_piece_ *first_, **last_;
} recod_batch;

// The plugin's function. It takes a batch, and returns NULL or a message that fails the step.
typedef const char *recod_run(recod_batch *b);

// Writes a line to recod's log.
static inline void recod_log(const char *line);
// Returns zeroed memory, aligned to 8 bytes, which is taken back when the call returns.
static inline void *recod_alloc(size_t size);

// These return a column of the batch. A column has one value for each item. The column of an option,
// or of an input marked once, has a single value. Asking for a name or type that the description
// does not have ends the instance.
static inline const recod_text *recod_ids(recod_batch *b);
static inline const double *recod_numbers(recod_batch *b, const char *name);
static inline const double *recod_times(recod_batch *b, const char *name);
static inline const bool *recod_flags(recod_batch *b, const char *name);
static inline const recod_text *recod_texts(recod_batch *b, const char *name);
static inline const recod_vector *recod_vectors(recod_batch *b, const char *name);
static inline const recod_list *recod_lists(recod_batch *b, const char *name);

// Returns the items' new scores, for the plugin to change in place. They start as the old scores.
// The items are ordered by the new scores, unless recod_keep gives an order.
static inline double *recod_rescore(recod_batch *b);
// Sets the items to keep, by their positions in the batch, in their new order. If the description
// says per_item, the order is ignored.
static inline void recod_keep(recod_batch *b, const uint32_t *rows, uint32_t count);

// These set the named output. Each takes a value for every item, kept or not, in the batch's order.
static inline void recod_set_numbers(recod_batch *b, const char *name, const double *numbers);
static inline void recod_set_times(recod_batch *b, const char *name, const double *times);
static inline void recod_set_flags(recod_batch *b, const char *name, const bool *flags);
static inline void recod_set_texts(recod_batch *b, const char *name, const recod_text *texts);
static inline void recod_set_vectors(recod_batch *b, const char *name, const recod_vector *vectors);
static inline void recod_set_lists(recod_batch *b, const char *name, const recod_list *lists);

// Exports a plugin, given its description, which is YAML, and its recod_run.
#define RECOD_PLUGIN(description, run)                                                             \
  __attribute__((export_name("recod_v1_describe"))) const char *recod_describe_(void) {            \
    return description;                                                                            \
  }                                                                                                \
  __attribute__((export_name("recod_v1_buffer"))) void *recod_buffer_(uint32_t size) {             \
    return recod_reserve_(size);                                                                   \
  }                                                                                                \
  __attribute__((export_name("recod_v1_run"))) const void *recod_run_(const uint8_t *batch) {      \
    return recod_answer_(batch, run);                                                              \
  }

// The rest is not for plugins to use.

enum { RECOD_IDS_ = 1, RECOD_SCORES_, RECOD_VALUE_, RECOD_OUTPUT_, RECOD_ROWS_, RECOD_ERROR_ };
enum { RECOD_TEXT_ = 1, RECOD_NUMBER_, RECOD_FLAG_, RECOD_TIME_, RECOD_LIST_, RECOD_VECTOR_ };

typedef struct {
  uint32_t size, version;
  double now;
  uint64_t seed;
} recod_header_;

typedef struct {
  uint32_t size, count;
  uint16_t role, type;
  uint32_t name_len;
} recod_chunk_;

// A link in the list of the reply's chunks. The chunk follows it in memory.
typedef struct __attribute__((aligned(8))) recod_piece_ {
  struct recod_piece_ *next;
} recod_piece_;

static inline size_t recod_aligned_(size_t n) { return (n + 7) & ~(size_t)7; }

static inline uint32_t recod_length_(const char *text) {
  const volatile char *end = text; // or the compiler would call strlen
  while (*end) end++;
  return (uint32_t)(end - text);
}

__attribute__((import_module("wasi_snapshot_preview1"), import_name("fd_write"))) int
recod_fd_write_(int fd, const recod_text *parts, size_t count, size_t *written);

static inline void recod_log_two_(const char *start, const char *end) {
  recod_text parts[] = {{start, recod_length_(start)}, {end, recod_length_(end)}, {"\n", 1}};
  size_t written;
  recod_fd_write_(2, parts, 3, &written);
}

static inline void recod_log(const char *line) { recod_log_two_(line, ""); }

// The pages that recod_alloc hands out. Those below floor hold the batch.
static struct {
  uintptr_t start, floor, next, end;
} recod_heap_;

static inline void *recod_take_(size_t size) {
  const size_t page = 65536;
  if (size > INT32_MAX) __builtin_trap();
  size = recod_aligned_(size);
  if (size >= recod_heap_.end - recod_heap_.next) {
    size_t pages = size / page + 1, first = __builtin_wasm_memory_grow(0, pages);
    if (first == SIZE_MAX) __builtin_trap();
    if (first * page != recod_heap_.end) { // the pages before these are malloc's, or static
      recod_heap_.start = recod_heap_.floor = recod_heap_.next = first * page;
    }
    recod_heap_.end = (first + pages) * page;
  }
  recod_heap_.next += size;
  return (void *)(recod_heap_.next - size);
}

static inline void *recod_alloc(size_t size) { return __builtin_memset(recod_take_(size), 0, size); }

static inline void *recod_reserve_(uint32_t size) {
  recod_heap_.next = recod_heap_.start;
  void *buffer = recod_take_(size);
  recod_heap_.floor = recod_heap_.next;
  return buffer;
}

static inline const void *recod_find_(recod_batch *b, int role, int type, const char *name, uint32_t *count) {
  const uint8_t *at = b->bytes_ + sizeof(recod_header_), *end = b->bytes_ + ((const recod_header_ *)b->bytes_)->size;
  for (const recod_chunk_ *c; at < end; at += c->size) {
    c = (const recod_chunk_ *)at;
    if (c->role != role || c->type != type) continue;
    const char *own = (const char *)(c + 1);
    uint32_t same = 0;
    while (same < c->name_len && name[same] == own[same]) same++;
    if (same == c->name_len && !name[same]) {
      if (count) *count = c->count;
      return own + recod_aligned_(same);
    }
  }
  recod_log_two_("the description has no input or option of this type with the name ", name);
  __builtin_trap();
}

static inline const recod_text *recod_split_(const uint32_t *offsets, uint32_t count) {
  const char *bytes = (const char *)(offsets + count + 1);
  recod_text *texts = recod_take_(count * sizeof *texts);
  for (uint32_t i = 0; i < count; i++) texts[i] = (recod_text){bytes + offsets[i], offsets[i + 1] - offsets[i]};
  return texts;
}

// Returns the numbers that follow the offsets of vectors or lists.
static inline double *recod_elements_(const uint32_t *offsets, uint32_t count) {
  return (double *)recod_aligned_((size_t)(offsets + count + 1));
}

static inline const recod_text *recod_ids(recod_batch *b) {
  return recod_split_(recod_find_(b, RECOD_IDS_, RECOD_TEXT_, "", NULL), b->len);
}

static inline const double *recod_numbers(recod_batch *b, const char *name) {
  return recod_find_(b, RECOD_VALUE_, RECOD_NUMBER_, name, NULL);
}

static inline const double *recod_times(recod_batch *b, const char *name) {
  return recod_find_(b, RECOD_VALUE_, RECOD_TIME_, name, NULL);
}

static inline const bool *recod_flags(recod_batch *b, const char *name) {
  return recod_find_(b, RECOD_VALUE_, RECOD_FLAG_, name, NULL);
}

static inline const recod_text *recod_texts(recod_batch *b, const char *name) {
  uint32_t count;
  const uint32_t *offsets = recod_find_(b, RECOD_VALUE_, RECOD_TEXT_, name, &count);
  return recod_split_(offsets, count);
}

static inline const recod_vector *recod_vectors(recod_batch *b, const char *name) {
  uint32_t count;
  const uint32_t *offsets = recod_find_(b, RECOD_VALUE_, RECOD_VECTOR_, name, &count);
  const double *numbers = recod_elements_(offsets, count);
  recod_vector *vectors = recod_take_(count * sizeof *vectors);
  for (uint32_t i = 0; i < count; i++) vectors[i] = (recod_vector){numbers + offsets[i], offsets[i + 1] - offsets[i]};
  return vectors;
}

static inline const recod_list *recod_lists(recod_batch *b, const char *name) {
  uint32_t count;
  const uint32_t *offsets = recod_find_(b, RECOD_VALUE_, RECOD_LIST_, name, &count);
  const double *scores = recod_elements_(offsets, count);
  const recod_text *ids = recod_split_((const uint32_t *)(scores + offsets[count]), offsets[count]);
  recod_list *lists = recod_take_(count * sizeof *lists);
  for (uint32_t i = 0; i < count; i++) {
    lists[i] = (recod_list){ids + offsets[i], scores + offsets[i], offsets[i + 1] - offsets[i]};
  }
  return lists;
}

// Adds a chunk to the reply, and returns its payload, which is zeros.
static inline void *recod_add_(recod_batch *b, int role, int type, const char *name, uint32_t count, size_t size) {
  uint32_t name_len = recod_length_(name);
  size_t start = sizeof(recod_chunk_) + recod_aligned_(name_len), whole = start + recod_aligned_(size);
  recod_piece_ *piece = recod_alloc(sizeof *piece + whole);
  *b->last_ = piece, b->last_ = &piece->next;
  recod_chunk_ *c = (recod_chunk_ *)(piece + 1);
  *c = (recod_chunk_){(uint32_t)whole, count, (uint16_t)role, (uint16_t)type, name_len};
  __builtin_memcpy(c + 1, name, name_len);
  return (uint8_t *)c + start;
}

static inline void recod_add_copy_(recod_batch *b, int role, int type, const char *name, const void *values, uint32_t count, size_t each) {
  __builtin_memcpy(recod_add_(b, role, type, name, count, count * each), values, count * each);
}

static inline double *recod_rescore(recod_batch *b) {
  if (!b->new_scores_) b->new_scores_ = __builtin_memcpy(recod_take_(8 * b->len), b->scores, 8 * b->len);
  return b->new_scores_;
}

static inline void recod_keep(recod_batch *b, const uint32_t *rows, uint32_t count) {
  recod_add_copy_(b, RECOD_ROWS_, 0, "", rows, count, sizeof *rows);
}

static inline void recod_set_numbers(recod_batch *b, const char *name, const double *numbers) {
  recod_add_copy_(b, RECOD_OUTPUT_, RECOD_NUMBER_, name, numbers, b->len, sizeof *numbers);
}

static inline void recod_set_times(recod_batch *b, const char *name, const double *times) {
  recod_add_copy_(b, RECOD_OUTPUT_, RECOD_TIME_, name, times, b->len, sizeof *times);
}

static inline void recod_set_flags(recod_batch *b, const char *name, const bool *flags) {
  recod_add_copy_(b, RECOD_OUTPUT_, RECOD_FLAG_, name, flags, b->len, sizeof *flags);
}

static inline size_t recod_bytes_in_(const recod_text *texts, uint32_t count) {
  size_t size = 0;
  for (uint32_t i = 0; i < count; i++) size += texts[i].len;
  return size;
}

// Appends texts to bytes, starting at offsets[0], and writes the offset at which each text ends.
static inline void recod_join_(uint32_t *offsets, char *bytes, const recod_text *texts, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    __builtin_memcpy(bytes + offsets[i], texts[i].bytes, texts[i].len);
    offsets[i + 1] = offsets[i] + texts[i].len;
  }
}

static inline void recod_set_texts(recod_batch *b, const char *name, const recod_text *texts) {
  size_t size = 4 * (b->len + 1) + recod_bytes_in_(texts, b->len);
  uint32_t *offsets = recod_add_(b, RECOD_OUTPUT_, RECOD_TEXT_, name, b->len, size);
  recod_join_(offsets, (char *)(offsets + b->len + 1), texts, b->len);
}

static inline void recod_set_vectors(recod_batch *b, const char *name, const recod_vector *vectors) {
  size_t size = recod_aligned_(4 * (b->len + 1));
  for (uint32_t i = 0; i < b->len; i++) size += 8 * vectors[i].len;
  uint32_t *offsets = recod_add_(b, RECOD_OUTPUT_, RECOD_VECTOR_, name, b->len, size);
  for (uint32_t i = 0; i < b->len; i++) {
    __builtin_memcpy(recod_elements_(offsets, b->len) + offsets[i], vectors[i].numbers, 8 * vectors[i].len);
    offsets[i + 1] = offsets[i] + vectors[i].len;
  }
}

static inline void recod_set_lists(recod_batch *b, const char *name, const recod_list *lists) {
  size_t entries = 0, size = recod_aligned_(4 * (b->len + 1)) + 4;
  for (uint32_t i = 0; i < b->len; i++) entries += lists[i].len, size += recod_bytes_in_(lists[i].ids, lists[i].len);
  uint32_t *offsets = recod_add_(b, RECOD_OUTPUT_, RECOD_LIST_, name, b->len, size + (8 + 4) * entries);
  double *scores = recod_elements_(offsets, b->len);
  uint32_t *id_offsets = (uint32_t *)(scores + entries);
  for (uint32_t i = 0; i < b->len; i++) {
    __builtin_memcpy(scores + offsets[i], lists[i].scores, 8 * lists[i].len);
    recod_join_(id_offsets + offsets[i], (char *)(id_offsets + entries + 1), lists[i].ids, lists[i].len);
    offsets[i + 1] = offsets[i] + lists[i].len;
  }
}

static inline const void *recod_answer_(const uint8_t *bytes, recod_run *run) {
  const recod_header_ *header = (const recod_header_ *)bytes;
  recod_batch b = {.now = header->now, .seed = header->seed, .bytes_ = bytes, .last_ = &b.first_};
  recod_heap_.next = recod_heap_.floor;
  b.scores = recod_find_(&b, RECOD_SCORES_, RECOD_NUMBER_, "", &b.len);
  const char *error = run(&b);
  if (error) {
    b.last_ = &b.first_;
    recod_add_(&b, RECOD_ERROR_, 0, error, 0, 0);
  }
  uint32_t scores = error || !b.new_scores_ ? 0 : sizeof(recod_chunk_) + 8 * b.len, size = 8 + scores;
  for (recod_piece_ *p = b.first_; p; p = p->next) size += ((recod_chunk_ *)(p + 1))->size;
  uint32_t *reply = recod_take_(size);
  reply[0] = size, reply[1] = 1;
  uint8_t *at = (uint8_t *)(reply + 2);
  for (recod_piece_ *p = b.first_; p; p = p->next) {
    const recod_chunk_ *c = (const recod_chunk_ *)(p + 1);
    __builtin_memcpy(at, c, c->size);
    at += c->size;
  }
  if (scores) {
    *(recod_chunk_ *)at = (recod_chunk_){scores, b.len, RECOD_SCORES_, RECOD_NUMBER_, 0};
    __builtin_memcpy(at + sizeof(recod_chunk_), b.new_scores_, 8 * b.len);
  }
  return reply;
}

#endif
