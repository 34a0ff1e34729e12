/* The order of the tests, from what a sample of the rows at hand shows. The planner's estimates
 * know nothing of skew, or of where in a table its filters pass. */
#include "interpreter/sift.h"

#include <math.h>
#include <string.h>

enum {
  LINE_BYTES = 64
};

/* Cycles: to list a row and load its code, and to wait for a line that was not read in order. */
static const double LISTED_ROW = 2.5, LINE = 10;

static double listed_cost(const struct test *test, double share) {
  return share * (LISTED_ROW + test->cost) + LINE * fmin(share, (double)test->bytes / LINE_BYTES);
}

bool test_prefers_list(const struct test *test, double share) {
  return listed_cost(test, share) < test->cost;
}

static double cost_in_order(const struct sampled_test *tests, int count) {
  double cost = 0, share = 1;
  bool is_listed = false;
  for (const struct sampled_test *at = tests; at < tests + count; share *= at++->chance) {
    is_listed |= test_prefers_list(at->test, share);
    cost += is_listed ? listed_cost(at->test, share) : at->test->cost;
  }
  return cost;
}

static void move_test(struct sampled_test *tests, int from, int to) {
  struct sampled_test moved = tests[from];
  if (from > to)
    memmove(tests + to + 1, tests + to, (size_t)(from - to) * sizeof moved);
  else
    memmove(tests + from, tests + from + 1, (size_t)(to - from) * sizeof moved);
  tests[to] = moved;
}

static bool is_better_buy(struct sampled_test a, struct sampled_test b) {
  return a.test->cost * (1 - b.chance) < b.test->cost * (1 - a.chance);
}

/* By their costs for each row that they drop; but a list is dearer by the row than a block is, so
 * it may pay to begin with a dear test that drops nearly all. */
void tests_order(struct sampled_test *tests, int count) {
  for (int i = 1; i < count; i++) {
    int place = i;
    while (place > 0 && is_better_buy(tests[i], tests[place - 1]))
      place--;
    move_test(tests, i, place);
  }
  int best = 0;
  double least = cost_in_order(tests, count);
  for (int i = 1; i < count; i++) {
    move_test(tests, i, 0);
    double cost = cost_in_order(tests, count);
    move_test(tests, 0, i);
    best = cost < least ? i : best;
    least = fmin(cost, least);
  }
  move_test(tests, best, 0);
}
