// A multi-objective sort: a plugin that gives the rows in a new order.

#include "recod.h"

static const char description[] =
    "about: >\n"
    "  Orders items by Pareto front, on up to three objectives that need no common scale. The first front is the\n"
    "  items that no other beats on one objective and matches on the rest. Within a front, the order stays.\n"
    "inputs:\n"
    "  a: {type: number, doc: larger is better}\n"
    "  b: {type: number, doc: larger is better}\n"
    "  c: {type: number, default: 0, doc: larger is better}\n"
    "outputs:\n"
    "  front: {type: number, default: 1, doc: from 1}\n";

typedef struct {
  double a, b, c;
  uint32_t row;
} point;

static bool dominates(point p, point q) {
  return p.a >= q.a && p.b >= q.b && p.c >= q.c && (p.a > q.a || p.b > q.b || p.c > q.c);
}

static bool before(point p, point q) { return p.a != q.a ? p.a > q.a : p.b != q.b ? p.b > q.b : p.c > q.c; }

// It takes time in the square of the items, so put a limit step before it if they are many.
static const char *run(recod_batch *batch) {
  const double *a = recod_numbers(batch, "a"), *b = recod_numbers(batch, "b"), *c = recod_numbers(batch, "c");
  uint32_t n = batch->len;

  // In this order, an item can be dominated only by those before it.
  point *points = recod_alloc(n * sizeof *points);
  for (uint32_t row = 0; row < n; row++) {
    point p = {a[row], b[row], c[row], row};
    uint32_t at = row;
    for (; at > 0 && before(p, points[at - 1]); at--) points[at] = points[at - 1];
    points[at] = p;
  }

  double *fronts = recod_alloc(n * sizeof *fronts);
  for (uint32_t i = 0; i < n; i++) {
    double behind = 0;
    for (uint32_t j = i; j-- > 0;) {
      if (fronts[points[j].row] > behind && dominates(points[j], points[i])) behind = fronts[points[j].row];
    }
    fronts[points[i].row] = behind + 1;
  }

  uint32_t *rows = recod_alloc(n * sizeof *rows), kept = 0;
  for (double front = 1; kept < n; front++) {
    for (uint32_t row = 0; row < n; row++) {
      if (fronts[row] == front) rows[kept++] = row;
    }
  }
  recod_keep(batch, rows, kept);
  recod_set_numbers(batch, "front", fronts);
  return NULL;
}

RECOD_PLUGIN(description, run)
