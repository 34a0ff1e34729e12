#include "plan/join/join.h"

#include "plan/core/input.h"
#include "plan/join/band.h"
#include "plan/join/reduction.h"
#include "plan/join/text_bounds.h"
#include "plan/scalar/scalar.h"

#include <math.h>

enum {
  FEW_REPEATS = 8,       /* walking so short a chain beats hashing several keys */
  MOST_REPEATS = 1 << 18 /* one work-item walks a chain, and a launch must stay short */
};

#define BAND_JOIN_COST 1e12
#define CROSS_JOIN_COST 1e15

struct conjunct {
  const struct expr *expr;
  uint64_t inputs;
  struct member *left; /* whose ON it is in, if any */
  bool done;
  struct join_key *keys[2]; /* once needed, by the side that is looked up */
};

struct member {
  struct input *input;
  struct lookup lookup;
  struct conjunct *equality; /* of the first key */
  uint64_t probe_inputs;     /* that the keys come from */
  struct band band;
  bool has_band; /* in place of keys */
  bool left;
  bool joined;
  bool reduces; /* its hits already filter the table that its keys come from */
};

struct join {
  struct planner *planner;
  struct member *members;
  int member_count;
  struct conjunct *conjuncts;
  int conjunct_count;
  struct member **order;
  int order_count;
  uint64_t given;  /* the inputs whose rows are known from the start */
  uint64_t wanted; /* those whose columns are read after the join */
  bool existence;  /* how many rows match makes no difference */
  bool is_nested;
  struct pipeline main;
};

struct join_request join_request_of(struct planner *planner, const struct block *block) {
  struct join_request request = {.block = block};
  for (int i = 0; i < block->where_count; i++)
    conjuncts_add(planner, &request.conjuncts, block->where[i]);
  return request;
}

static void add_conjuncts(struct join *join, struct expr_list list, struct member *left) {
  for (int i = 0; i < list.count; i++)
    if (list.items[i])
      ARENA_PUSH(join->planner->arena, join->conjuncts, join->conjunct_count,
                 ((struct conjunct){.expr = list.items[i], .left = left}));
}

static bool compares_column(const struct expr *test, const struct relation *relation) {
  bool compares = test->kind >= EXPR_EQUAL && test->kind <= EXPR_GREATER_EQUAL;
  int count = compares ? 2 : test->kind == EXPR_BETWEEN || test->kind == EXPR_IN_LIST;
  for (int i = 0; i < count; i++)
    if (test->arguments[i]->kind == EXPR_COLUMN && test->arguments[i]->relation == relation)
      return true;
  return false;
}

/* A LEFT JOIN is an inner one if WHERE drops all the rows that it would make up. */
static bool stays_left(const struct relation *relation, struct expr_list where) {
  for (int i = 0; i < where.count && relation->left; i++)
    if (compares_column(where.items[i], relation))
      return false;
  return relation->left;
}

static void open_members(struct join *join, struct join_request request) {
  struct planner *planner = join->planner;
  const struct block *block = request.block;
  struct expr_list where = {0};
  for (int i = 0; i < request.conjuncts.count; i++)
    ARENA_PUSH(planner->arena, where.items, where.count, request.conjuncts.items[i]);
  join->member_count = block->relation_count;
  join->members = arena_array(planner->arena, (size_t)join->member_count, sizeof *join->members);
  for (int i = 0; i < join->member_count; i++) {
    const struct relation *relation = block->relations[i];
    struct expr_list on = {0};
    for (int c = 0; c < relation->on_count; c++)
      conjuncts_add(planner, &on, relation->on[c]);
    struct expr_list own = relation->left ? on : where;
    join->members[i].input = input_open(planner, block, relation, own.items, own.count);
    join->members[i].left = stays_left(relation, request.conjuncts);
    add_conjuncts(join, on, join->members[i].left ? &join->members[i] : NULL);
  }
  add_conjuncts(join, where, NULL);
  for (int i = 0; i < join->conjunct_count; i++)
    join->conjuncts[i].inputs = expr_inputs(planner, join->conjuncts[i].expr);
}

static struct node *truth_of(struct join *join, const struct expr *expr) {
  return scalar_truth(join->planner, scalar_term(join->planner, expr));
}

static void add_filter(struct join *join, struct pipeline *pipeline, const struct expr *expr) {
  pipeline_add_filter(join->planner, pipeline, truth_of(join, expr));
  text_bounds_narrow(join->planner, pipeline, expr);
}

/* Whether the conjunct decides which of the member's rows match. */
static bool applies_to(const struct conjunct *conjunct, const struct member *member) {
  return !conjunct->done && conjunct->left == (member->left ? member : NULL);
}

static void filter_member(struct join *join, struct member *member) {
  struct pipeline *build = &member->lookup.build;
  *build = input_scan(join->planner, member->input);
  member->input->kept = member->left ? NULL : build;
  for (int i = 0; i < join->conjunct_count; i++) {
    struct conjunct *conjunct = &join->conjuncts[i];
    if (!applies_to(conjunct, member) || !(conjunct->inputs & member->input->bit))
      continue;
    conjunct->done = conjunct->inputs == member->input->bit;
    const struct expr *filter = conjunct->done ? conjunct->expr
                                : conjunct->expr->kind == EXPR_OR
                                    ? conjunct_implied(join->planner, conjunct->expr, member->input)
                                    : NULL;
    if (filter)
      add_filter(join, build, filter);
  }
}

/* The conjunct as a key that looks the member up from inputs in `known`, or NULL. */
static struct join_key *key_for(struct join *join, struct conjunct *conjunct,
                                const struct member *member, uint64_t known) {
  const struct expr *expr = conjunct->expr;
  uint64_t bit = member->input->bit;
  if (!applies_to(conjunct, member) || (expr->kind != EXPR_EQUAL && expr->kind != EXPR_IS) ||
      (conjunct->inputs & ~known) != bit)
    return NULL;
  for (int side = 0; side < 2; side++) {
    if (expr_inputs(join->planner, expr->arguments[side]) != bit ||
        expr_inputs(join->planner, expr->arguments[1 - side]) & bit)
      continue;
    if (!conjunct->keys[side]) {
      conjunct->keys[side] = ARENA_NEW(join->planner->arena, struct join_key);
      *conjunct->keys[side] = join_key_of(join->planner, expr, side);
    }
    return conjunct->keys[side];
  }
  return NULL;
}

/* The key that finds fewest rows by itself, if those are few; or -1. */
static int lone_key(struct planner *planner, const struct lookup *lookup) {
  double fewest = FEW_REPEATS, rows = lookup->build.rows;
  int best = -1;
  for (int i = 0; i < lookup->key_count; i++)
    if (lookup->keys[i].uniqueness && join_key_is_dense(&lookup->keys[i], rows))
      return i;
  for (int i = 0; i < lookup->key_count; i++) {
    const struct join_key *key = &lookup->keys[i];
    if (!join_key_is_dense(key, rows) || rows / (double)(key->size + 1) >= fewest)
      continue;
    double repeats = join_key_repeats(planner, key, rows);
    best = repeats < fewest ? i : best;
    fewest = fmin(fewest, repeats);
  }
  return best;
}

/* One key if that finds few rows by itself, and else all there are. */
static void choose_keys(struct join *join, struct member *member, uint64_t known) {
  struct lookup *lookup = &member->lookup;
  struct conjunct **usable = NULL;
  lookup->key_count = 0;
  member->probe_inputs = 0;
  for (int i = 0, count = 0; i < join->conjunct_count; i++) {
    const struct join_key *key = key_for(join, &join->conjuncts[i], member, known);
    if (!key)
      continue;
    ARENA_PUSH(join->planner->arena, usable, count, &join->conjuncts[i]);
    ARENA_PUSH(join->planner->arena, lookup->keys, lookup->key_count, *key);
    member->probe_inputs |= join->conjuncts[i].inputs & known;
  }
  if (!usable)
    return;
  int best = lookup->key_count > 1 ? lone_key(join->planner, lookup) : 0;
  member->equality = usable[best < 0 ? 0 : best];
  if (best < 0)
    return;
  lookup->keys[0] = lookup->keys[best];
  lookup->key_count = 1;
  member->probe_inputs = member->equality->inputs & known;
}

static bool find_band(struct join *join, struct member *member, uint64_t known) {
  const struct expr **usable = (const struct expr **)arena_array(
      join->planner->arena, (size_t)join->conjunct_count, sizeof *usable);
  for (int i = 0; i < join->conjunct_count; i++)
    if (applies_to(&join->conjuncts[i], member) &&
        (join->conjuncts[i].inputs & ~known) == member->input->bit)
      usable[i] = join->conjuncts[i].expr;
  return band_find(usable, join->conjunct_count, member->input->relation, &member->band) &&
         band_is_usable(join->planner, &member->band);
}

static bool is_ready(const struct join *join, const struct member *member, uint64_t known) {
  for (int i = 0; i < join->conjunct_count; i++)
    if (join->conjuncts[i].left == member &&
        join->conjuncts[i].inputs & ~(known | member->input->bit))
      return false;
  return !member->joined;
}

/* The share of the member's rows that the tables which it looks up by a unique key will leave. */
static double share_left_by_others(struct join *join, const struct member *member) {
  double share = 1;
  for (struct member *other = join->members; other < join->members + join->member_count; other++) {
    const struct pipeline *build = &other->lookup.build;
    if (other == member || other->joined || other->left || member->left ||
        build->rows_out >= build->rows)
      continue;
    const struct join_key *key = NULL;
    for (int i = 0; i < join->conjunct_count && !(key && key->uniqueness); i++)
      key = key_for(join, &join->conjuncts[i], other, member->input->bit);
    share *= key && key->uniqueness ? build->rows_out / build->rows : 1;
  }
  return share;
}

/* Joins that can only drop rows come first, and those that multiply them last. */
static double join_cost(struct join *join, const struct member *member) {
  const struct lookup *lookup = &member->lookup;
  if (lookup->key_count == 0)
    return (member->has_band ? BAND_JOIN_COST : CROSS_JOIN_COST) + lookup->build.rows_out;
  return lookup_is_unique(lookup) ? 0 : lookup_repeats(lookup) * share_left_by_others(join, member);
}

static void order_members(struct join *join) {
  uint64_t known = join->given;
  for (;;) {
    struct member *best = NULL;
    double least = 0;
    for (int i = 0; i < join->member_count; i++) {
      struct member *member = &join->members[i];
      if (!is_ready(join, member, known))
        continue;
      choose_keys(join, member, known);
      member->has_band = member->lookup.key_count == 0 && find_band(join, member, known);
      double cost = join_cost(join, member);
      if (!best || cost < least) {
        best = member;
        least = cost;
      }
    }
    if (!best)
      break;
    best->joined = true;
    if (best->lookup.key_count > 0 && lookup_is_exact(&best->lookup))
      best->equality->done = true;
    if (best->left)
      best->input->present = node_variable(join->planner->nodes, 0, 1);
    known |= best->input->bit;
    ARENA_PUSH(join->planner->arena, join->order, join->order_count, best);
  }
  for (int i = 0; i < join->member_count; i++)
    if (!join->members[i].joined)
      DECLINE(join->planner, "the ON of a LEFT JOIN names a table to its right");
}

static struct member *parent_of(const struct join *join, const struct member *member) {
  for (int i = 0; i < join->order_count && !member->left; i++)
    if (join->order[i]->input->bit == member->probe_inputs && !join->order[i]->left)
      return join->order[i];
  return NULL;
}

static bool is_wanted(const struct join *join, const struct member *member) {
  return join->wanted & member->input->bit;
}

/* The estimates stay, since a key that is asked for keeps all its rows. A table that is its own
 * join table is left so. */
static void reduce_by_outer(struct join *join, struct member *member) {
  struct lookup *lookup = &member->lookup;
  if (!join->is_nested || lookup->key_count == 0 || member->probe_inputs & ~join->given ||
      (lookup->keys->uniqueness == UNIQUENESS_SEQUENCE && lookup->build.steps.count == 0))
    return;
  steps_add_filter(
      join->planner, &lookup->build.steps,
      reduction_filter(join->planner, &lookup->build, *lookup->keys, member->probe_inputs));
}

/* Last joined first, so that each table can filter the one that its keys come from. */
static void create_tables(struct join *join) {
  for (int i = 0; i < join->conjunct_count; i++)
    if (!join->conjuncts[i].done)
      join->wanted |= join->conjuncts[i].inputs;
  for (int i = join->order_count - 1; i >= 0; i--) {
    struct member *member = join->order[i];
    bool rows = is_wanted(join, member) || !(join->existence || lookup_is_unique(&member->lookup));
    reduce_by_outer(join, member);
    if (member->has_band)
      band_create(join->planner, &member->band, &member->lookup);
    else
      join_table_create(join->planner, &member->lookup, rows);
    struct member *parent = parent_of(join, member);
    if (parent)
      pipeline_add_filter(join->planner, &parent->lookup.build, member->lookup.hit);
    member->reduces = parent != NULL;
    if (rows || !parent)
      join->wanted |= member->probe_inputs;
  }
}

static void add_filters(struct join *join, uint64_t known, bool with_subqueries) {
  for (int i = 0; i < join->conjunct_count; i++) {
    struct conjunct *conjunct = &join->conjuncts[i];
    if (conjunct->done || conjunct->left || conjunct->inputs & ~known)
      continue;
    if (!with_subqueries && expr_has_subquery(conjunct->expr))
      continue;
    conjunct->done = true;
    add_filter(join, &join->main, conjunct->expr);
  }
}

/* What is left of a LEFT JOIN's ON, for a row that is really there. */
static struct node *on_condition(struct join *join, struct member *member) {
  struct node *present = member->input->present;
  struct node *condition = join->planner->one;
  member->input->present = NULL;
  for (int i = 0; i < join->conjunct_count; i++)
    if (applies_to(&join->conjuncts[i], member))
      condition =
          node_and(join->planner->nodes, condition, truth_of(join, join->conjuncts[i].expr));
  member->input->present = present;
  return condition;
}

static void add_member(struct join *join, struct member *member) {
  struct planner *planner = join->planner;
  struct pipeline *main = &join->main;
  const struct lookup *lookup = &member->lookup;
  struct input *input = member->input;
  struct node *condition = member->left ? on_condition(join, member) : NULL;
  const struct steps *unapplied = member->has_band ? &lookup->build.steps : &(struct steps){0};
  for (int i = 0; i < unapplied->count && condition; i++)
    condition = node_and(planner->nodes, condition, unapplied->items[i].condition);
  if (!member->left && !member->reduces)
    pipeline_add_filter(planner, main, lookup->hit);
  if (!lookup->first) {
    if (condition)
      input->present->binding = node_and(planner->nodes, lookup->hit, condition);
    return;
  }
  if (lookup_repeats(lookup) > MOST_REPEATS)
    DECLINE(planner, "each row would meet about %.0f rows of %s; join it on a more selective key",
            lookup_repeats(lookup), input->relation->alias);
  struct step loop = {condition, lookup->first, lookup->table->next,
                      lookup->entry ? lookup->entry : input->row, input->present};
  ARENA_PUSH(planner->arena, main->steps.items, main->steps.count, loop);
  main->rows_out *= lookup_repeats(lookup);
  main->effort += main->rows_out;
  main->most_rows *= fmax(lookup->build.rows, 1);
  for (int i = 0; i < unapplied->count && !condition; i++)
    pipeline_add_filter(planner, main, unapplied->items[i].condition);
}

static void join_members(struct join *join) {
  for (int i = 0; i < join->member_count; i++)
    if (!join->members[i].joined)
      filter_member(join, &join->members[i]);
  order_members(join);
  create_tables(join);
  uint64_t known = join->given;
  for (int i = 0;; known |= join->order[i++]->input->bit) {
    /* Subqueries wait for all other filters before the next loop; see plan/join/reduction.h. */
    add_filters(join, known, false);
    if (i == join->order_count || join->order[i]->lookup.first)
      add_filters(join, known, true);
    if (i == join->order_count)
      return;
    add_member(join, join->order[i]);
  }
}

static uint64_t output_inputs(struct planner *planner, const struct block *block) {
  uint64_t inputs = 0;
  for (int i = 0; i < block->key_count; i++)
    inputs |= expr_inputs(planner, block->keys[i]);
  for (int i = 0; i < block->output_count; i++)
    inputs |= expr_inputs(planner, block->outputs[i]);
  for (int i = 0; i < block->order_count; i++)
    inputs |= expr_inputs(planner, block->order[i].expr);
  for (int i = 0; i < block->sequence_count; i++)
    inputs |= expr_inputs(planner, block->sequence[i].expr);
  return inputs | expr_inputs(planner, block->having);
}

/* Of two tables, the one whose rows are stretches is looked up, even if it is the larger. */
static struct member *root_for_band(struct join *join, struct member *largest) {
  struct member *other = &join->members[largest == join->members];
  if (join->member_count != 2 || other->left)
    return largest;
  for (int i = 0; i < join->conjunct_count; i++)
    if ((join->conjuncts[i].expr->kind == EXPR_EQUAL || join->conjuncts[i].expr->kind == EXPR_IS) &&
        join->conjuncts[i].inputs == (largest->input->bit | other->input->bit))
      return largest;
  return !find_band(join, other, largest->input->bit) && find_band(join, largest, other->input->bit)
             ? other
             : largest;
}

static int filter_count(const struct join *join, const struct member *member) {
  int count = 0;
  for (int i = 0; i < join->conjunct_count; i++)
    count += join->conjuncts[i].inputs == member->input->bit;
  return count;
}

/* Where a table meets itself, the side with more filters makes the smaller join table. */
static bool is_larger(const struct join *join, const struct member *a, const struct member *b) {
  int64_t more = a->input->source->rows - b->input->source->rows;
  return more != 0 ? more > 0 : filter_count(join, a) < filter_count(join, b);
}

struct pipeline join_scan(struct planner *planner, struct join_request request) {
  struct join *join = ARENA_NEW(planner->arena, struct join);
  *join = (struct join){.planner = planner, .existence = request.ignores_repeats};
  open_members(join, request);
  struct member *root = NULL;
  for (int i = 0; i < join->member_count; i++) {
    struct member *member = &join->members[i];
    if (!member->left && (!root || is_larger(join, member, root)))
      root = member;
  }
  if (!root)
    DECLINE(planner, "a block has no table to scan");
  root = root_for_band(join, root);
  root->joined = true;
  join->given = root->input->bit;
  join->wanted = output_inputs(planner, request.block);
  for (int i = 0; i < request.later.count; i++)
    join->wanted |= expr_inputs(planner, request.later.items[i]);
  join->main = input_scan(planner, root->input);
  root->input->kept = &join->main;
  join_members(join);
  for (int i = 0; i < join->order_count; i++)
    if (!join->order[i]->left)
      join_table_bound(planner, &join->order[i]->lookup, &join->main);
  return join->main;
}

struct pipeline join_nested(struct planner *planner, struct join_request request, bool outputs) {
  struct join join = {.planner = planner,
                      .existence = !outputs,
                      .is_nested = true,
                      .main = {.rows_out = 1, .most_rows = 1}};
  for (int i = 0; i < planner->scope_count; i++)
    join.given |= planner->scope[i]->bit;
  open_members(&join, request);
  if (outputs)
    join.wanted = output_inputs(planner, request.block);
  join_members(&join);
  planner->search_effort = fmax(planner->search_effort, join.main.effort);
  join.main.input = join.member_count == 1 ? join.members->input : NULL;
  return join.main;
}
