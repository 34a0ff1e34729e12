#include "approx/bounds.h"

#include "approx/interval.h"
#include "plan/core/input.h"

#include <math.h>
#include <string.h>

enum {
  LOW,
  HIGH
};

/* An aggregate's argument, over the rows that may count. */
struct measure {
  struct intervals *intervals;
  struct block *block;
  struct expr *ends[2];
  struct verdict counts;
};

static const char *const extremes[] = {[LOW] = "min", [HIGH] = "max"};

static void add_output(const struct measure *x, const char *name, struct expr *argument,
                       struct expr *filter) {
  struct expr *call = interval_make(x->intervals, EXPR_AGGREGATE, name, EXPRS(argument));
  call->filter = filter;
  ARENA_PUSH(x->intervals->arena, x->block->outputs, x->block->output_count, call);
}

static void add_count(const struct measure *x, const char *name) {
  add_output(x, name, x->ends[LOW], x->counts.sure);
  add_output(x, name, x->ends[LOW], x->counts.maybe);
}

/* A row in doubt counts only where it widens the bounds. */
static void add_sum(const struct measure *x, const char *name) {
  for (int end = LOW; end <= HIGH; end++) {
    struct expr *addend = x->ends[end];
    if (x->counts.sure) {
      struct expr *doubtful = interval_make(x->intervals, EXPR_FUNCTION, extremes[end],
                                            EXPRS(addend, interval_literal(x->intervals, "0")));
      addend =
          interval_make(x->intervals, EXPR_CASE, NULL, EXPRS(x->counts.sure, addend, doubtful));
    }
    add_output(x, name, addend, x->counts.maybe);
  }
}

static void add_span(const struct measure *x) {
  for (int end = LOW; end <= HIGH; end++)
    add_output(x, extremes[end], x->ends[end], x->counts.maybe);
}

static void add_extreme(const struct measure *x, const char *name) {
  add_span(x);
  add_output(x, name, x->ends[strcmp(name, "min") == 0 ? HIGH : LOW], x->counts.sure);
}

static void add_average(const struct measure *x, const char *name) {
  (void)name;
  add_sum(x, "total");
  add_count(x, "count");
  add_span(x);
}

/* A sum of both infinities is NULL, and at one end alone it bounds nothing. */
static void read_pair(const struct value *row, struct value ends[2]) {
  for (int end = LOW; end <= HIGH; end++)
    ends[end] = row[end].type == SQLITE_NULL && row[!end].type != SQLITE_NULL
                    ? value_real(end == LOW ? -INFINITY : INFINITY)
                    : row[end];
}

static void read_min(const struct value *row, struct value ends[2]) {
  ends[LOW] = row[LOW];
  ends[HIGH] = row[2].type == SQLITE_NULL ? row[HIGH] : row[2];
}

static void read_max(const struct value *row, struct value ends[2]) {
  ends[LOW] = row[2].type == SQLITE_NULL ? row[LOW] : row[2];
  ends[HIGH] = row[HIGH];
}

static void read_average(const struct value *row, struct value ends[2]) {
  const struct value *counts = row + 2, *span = row + 4;
  read_pair(row, ends);
  for (int end = LOW; end <= HIGH; end++) {
    if (counts[HIGH].integer == 0 || ends[end].type == SQLITE_NULL) {
      ends[end] = value_null();
      continue;
    }
    double total = number_as_real(&ends[end]);
    double mean = total / fmax((double)counts[total < 0 ? end : !end].integer, 1);
    ends[end] =
        value_real(fmin(fmax(mean, number_as_real(&span[LOW])), number_as_real(&span[HIGH])));
  }
}

static const struct rule {
  const char *name;
  enum column_use use;
  void (*add)(const struct measure *x, const char *name);
  void (*read)(const struct value *row, struct value ends[2]);
} rules[] = {
    {"avg", USE_NUMBER, add_average, read_average}, {"count", USE_ORDER, add_count, read_pair},
    {"max", USE_ORDER, add_extreme, read_max},      {"min", USE_ORDER, add_extreme, read_min},
    {"sum", USE_NUMBER, add_sum, read_pair},        {"total", USE_NUMBER, add_sum, read_pair},
};

static const struct rule *find_rule(const struct expr *call) {
  for (int i = 0; i < COUNT_OF(rules) && call->built_in && !call->distinct; i++)
    if (strcmp(rules[i].name, call->text) == 0)
      return &rules[i];
  return NULL;
}

static void add_aggregate(struct intervals *intervals, struct block *block, const struct expr *call,
                          struct expr *sure) {
  const struct rule *rule = find_rule(call);
  if (!rule)
    arena_fail(intervals->arena, SIEVE_DECLINED,
               "%s(%s) has no bounds; count, sum, total, avg, min and max do", call->text,
               call->distinct ? "DISTINCT" : "");
  struct range range = {0};
  if (call->argument_count > 0) {
    range = interval_range(intervals, call->arguments[0], rule->use);
    if (!range.low)
      arena_fail(intervals->arena, SIEVE_DECLINED,
                 "the argument of %s() has no bounds; it may use +, -, *, division by a constant, "
                 "comparisons and CASE, under the BINARY collation",
                 call->text);
  }
  struct verdict counts = {0};
  if (call->filter)
    counts = interval_verdict(intervals, call->filter, true);
  counts.sure = interval_and(intervals, interval_and(intervals, sure, counts.sure), range.present);
  rule->add(&(struct measure){intervals, block, {range.low, range.high}, counts}, call->text);
}

static void read_whole(void *context, const struct expr *expr) {
  struct intervals *intervals = context;
  if (expr->kind == EXPR_COLUMN)
    ARENA_PUSH(intervals->arena, intervals->whole, intervals->whole_count, expr);
}

struct relations {
  const struct relation *first;
  bool several;
};

static void note_relation(void *context, const struct expr *expr) {
  struct relations *seen = context;
  if (expr->kind != EXPR_COLUMN)
    return;
  seen->several |= seen->first && seen->first != expr->relation;
  seen->first = seen->first ? seen->first : expr->relation;
}

/* The keys of joins: in equalities between tables, also in the branches of an OR. */
static void read_join_keys(void *context, const struct expr *expr) {
  struct relations seen = {0};
  if (expr->kind == EXPR_EQUAL || expr->kind == EXPR_IS)
    expr_visit(expr, note_relation, &seen);
  if (seen.several)
    expr_visit(expr, read_whole, context);
}

static void find_whole_columns(struct intervals *intervals, const struct block *block) {
  for (int i = 0; i < block->key_count; i++)
    expr_visit(block->keys[i], read_whole, intervals);
  for (int i = 0; i < block->where_count; i++)
    expr_visit(block->where[i], read_join_keys, intervals);
  for (int i = 0; i < block->relation_count; i++)
    for (int j = 0; j < block->relations[i]->on_count; j++)
      expr_visit(block->relations[i]->on[j], read_whole, intervals);
}

static bool is_key(const struct block *block, const struct expr *output) {
  for (int i = 0; i < block->key_count; i++)
    if (block->keys[i] == output)
      return true;
  return false;
}

struct bounds *bounds_create(struct arena *arena, const struct block *exact) {
  if (!exact->grouped)
    arena_fail(arena, SIEVE_DECLINED, "it has no aggregate");
  struct bounds *bounds = ARENA_NEW(arena, struct bounds);
  bounds->exact = exact;
  bounds->first = arena_array(arena, (size_t)exact->output_count, sizeof *bounds->first);
  struct block *block = &bounds->block;
  *block = (struct block){.relations = exact->relations,
                          .relation_count = exact->relation_count,
                          .approximate = true,
                          .grouped = true,
                          .keys = exact->keys,
                          .key_count = exact->key_count};
  struct intervals intervals = {.arena = arena};
  find_whole_columns(&intervals, exact);
  struct expr *sure = NULL;
  for (int i = 0; i < exact->where_count; i++) {
    struct verdict verdict = interval_verdict(&intervals, exact->where[i], true);
    ARENA_PUSH(arena, block->where, block->where_count, verdict.maybe);
    if (verdict.sure != verdict.maybe)
      sure = interval_and(&intervals, sure, verdict.sure);
  }
  for (int i = 0; i < exact->output_count; i++) {
    struct expr *output = exact->outputs[i];
    bounds->first[i] = block->output_count;
    if (output->kind == EXPR_AGGREGATE)
      add_aggregate(&intervals, block, output, sure);
    else if (is_key(exact, output))
      ARENA_PUSH(arena, block->outputs, block->output_count, output);
    else
      arena_fail(arena, SIEVE_DECLINED, "a column is neither in GROUP BY nor in an aggregate");
  }
  return bounds;
}

void bounds_read(const struct bounds *bounds, int output, const struct value *row,
                 struct value ends[2]) {
  const struct expr *expr = bounds->exact->outputs[output];
  const struct rule *rule = expr->kind == EXPR_AGGREGATE ? find_rule(expr) : NULL;
  row += bounds->first[output];
  if (rule)
    rule->read(row, ends);
  else
    ends[LOW] = ends[HIGH] = *row;
}
