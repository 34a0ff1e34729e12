/* Conditions that a query puts on a derived relation, applied inside it as well. */
#include "front/derive_internal.h"

struct locality {
  const struct relation *relation;
  bool local, names_it;
};

static void check_local(void *context, const struct expr *expr) {
  struct locality *locality = context;
  locality->names_it |= expr->relation == locality->relation;
  if (expr->subquery || (expr->relation && expr->relation != locality->relation) ||
      (expr->kind == EXPR_FUNCTION && !expr->built_in) ||
      (expr->kind == EXPR_FUNCTION && !expr->deterministic))
    locality->local = false;
}

/* Whether it holds for all or none of any values that are equal, as 5 and 5.0 are. */
static bool tests_values(const struct expr *expr) {
  bool joins = expr->kind == EXPR_AND || expr->kind == EXPR_OR || expr->kind == EXPR_NOT;
  bool compares = (expr->kind >= EXPR_EQUAL && expr->kind <= EXPR_IS) ||
                  expr->kind == EXPR_BETWEEN || expr->kind == EXPR_IN_LIST;
  int columns = 0;
  for (int i = 0; i < expr->argument_count; i++) {
    const struct expr *argument = expr->arguments[i];
    columns += argument->kind == EXPR_COLUMN;
    if (joins
            ? !tests_values(argument)
            : argument->kind != EXPR_COLUMN && (!expr_is_constant(argument) || argument->affinity))
      return false;
  }
  return joins || (compares && columns == 1 && !expr->explicit_collation);
}

static bool is_local(const struct expr *expr, const struct relation *relation) {
  struct locality locality = {relation, true, false};
  expr_visit(expr, check_local, &locality);
  return locality.local && locality.names_it;
}

struct equality {
  struct expr *own, *other;
};

static struct expr *swap_column(void *context, struct expr *expr) {
  const struct equality *equality = context;
  return expr_equal(expr, equality->other) ? equality->own : NULL;
}

/* What WHERE asks of a column's value holds for a column that is equal to it. */
static void add_implied(struct binder *binder, struct outer_filter *filter,
                        const struct block *block, struct equality equality) {
  if (equality.own->relation != filter->relation || equality.other->kind != EXPR_COLUMN ||
      equality.other->relation == filter->relation ||
      equality.own->affinity != equality.other->affinity)
    return;
  for (int i = 0; i < block->where_count; i++) {
    if (!tests_values(block->where[i]) || !is_local(block->where[i], equality.other->relation))
      continue;
    struct expr *implied = expr_map(binder->arena, block->where[i], swap_column, &equality);
    if (is_local(implied, filter->relation))
      exprs_add(binder->arena, &filter->conjuncts, implied);
  }
}

struct outer_filter outer_filter_of(struct binder *binder, const struct bound_relation *bound) {
  const struct relation *relation = &bound->relation;
  struct outer_filter filter = {.relation = relation};
  struct expr **conjuncts = relation->left ? relation->on : bound->block->where;
  int count = relation->left ? relation->on_count : bound->block->where_count;
  if (bound->is_side || binder->resolution->has_collations || binder->resolution->builds_json)
    return filter;
  for (int i = 0; i < count; i++) {
    struct expr **sides = conjuncts[i]->arguments;
    if (is_local(conjuncts[i], relation))
      exprs_add(binder->arena, &filter.conjuncts, conjuncts[i]);
    for (int side = 0; side < 2 && conjuncts[i]->kind == EXPR_EQUAL; side++)
      add_implied(binder, &filter, bound->block, (struct equality){sides[side], sides[!side]});
  }
  return filter;
}

struct outer_filter outer_filter_of_readers(struct binder *binder, const struct select *select) {
  struct outer_filter all = {0};
  int items = 0;
  for (int i = 0; i < binder->relation_count; i++) {
    const struct bound_relation *bound = binder->relations[i];
    if (!bound->item || bound->item->select != select)
      continue;
    int first = 0;
    while (binder->relations[first]->item != bound->item)
      first++;
    struct outer_filter *rest = items > 0 ? ARENA_NEW(binder->arena, struct outer_filter) : NULL;
    if (rest)
      *rest = all;
    items += first == i;
    all = outer_filter_of(binder, bound);
    all.next = rest;
    if (all.conjuncts.count == 0)
      return (struct outer_filter){0};
  }
  return items == select->readers ? all : (struct outer_filter){0};
}

struct moving {
  const struct core *core;
  const struct block *block;
  struct expr *const *results;
  const struct expr *wanted; /* by check_partition() */
  bool allowed;
};

static void check_partition(void *context, const struct expr *expr) {
  struct moving *moving = context;
  bool found = expr->kind != EXPR_WINDOW;
  for (int i = 0; !found && i < expr->over->partition_count; i++)
    found = expr_equal(expr->over->terms[i].expr, moving->wanted);
  moving->allowed &= found;
}

/* Dropping rows early must drop whole groups and whole partitions. */
static struct expr *move_column(void *context, struct expr *expr) {
  struct moving *moving = context;
  if (expr->kind != EXPR_COLUMN)
    return NULL;
  const struct block *block = moving->block;
  struct expr *result = moving->results[expr->index];
  bool is_key = !moving->core->grouped || expr_is_constant(result);
  for (int i = 0; i < block->key_count; i++)
    is_key |= expr_equal(block->keys[i], result);
  moving->allowed &= is_key && !result->explicit_collation &&
                     !moving->core->select->columns[expr->index].collation &&
                     !(moving->core->outputs[expr->index].expression->holds & ~HOLDS_COLUMN);
  moving->wanted = result;
  for (int i = 0; i < moving->core->output_count; i++)
    expr_visit(moving->results[i], check_partition, moving);
  return result;
}

static struct expr *connect(struct arena *arena, enum expr_kind kind, struct expr *a,
                            struct expr *b) {
  if (!a)
    return b;
  struct expr *both = ARENA_NEW(arena, struct expr);
  both->kind = kind;
  ARENA_PUSH(arena, both->arguments, both->argument_count, a);
  ARENA_PUSH(arena, both->arguments, both->argument_count, b);
  return both;
}

void outer_filter_apply(struct binder *binder, const struct outer_filter *filter,
                        const struct core *core, struct block *block, struct expr *const *results) {
  struct arena *arena = binder->arena;
  bool by_value =
      filter->by_value || core->grouped || core->ast->distinct || core->holds & HOLDS_WINDOW;
  bool hides_window = core->holds & HOLDS_WINDOW && ast_child(core->select->ast, AST_ORDER);
  if ((core->grouped && block->key_count == 0) || hides_window)
    return;
  struct expr *any = NULL;
  for (const struct outer_filter *reader = filter; reader; reader = reader->next) {
    struct expr *all = NULL;
    for (int i = 0; i < reader->conjuncts.count; i++) {
      struct expr *conjunct = reader->conjuncts.items[i];
      struct moving moving = {core, block, results, .allowed = !by_value || tests_values(conjunct)};
      conjunct = expr_map(arena, conjunct, move_column, &moving);
      if (moving.allowed && !filter->next)
        ARENA_PUSH(arena, block->where, block->where_count, conjunct);
      all = moving.allowed ? connect(arena, EXPR_AND, all, conjunct) : all;
    }
    if (!all)
      return;
    any = connect(arena, EXPR_OR, any, all);
  }
  binder->is_filtered = true;
  if (filter->next)
    ARENA_PUSH(arena, block->where, block->where_count, any);
}

/* The constant that a conjunct allows no column to exceed, or NULL. */
static const struct expr *upper_bound(const struct expr *conjunct, const struct expr **column) {
  enum expr_kind kind = conjunct->kind;
  bool is_reversed = kind == EXPR_GREATER || kind == EXPR_GREATER_EQUAL;
  if (!is_reversed && kind != EXPR_LESS && kind != EXPR_LESS_EQUAL && kind != EXPR_EQUAL &&
      kind != EXPR_BETWEEN)
    return NULL;
  is_reversed |= kind == EXPR_EQUAL && conjunct->arguments[1]->kind == EXPR_COLUMN;
  const struct expr *bound = conjunct->arguments[is_reversed ? 0 : conjunct->argument_count - 1];
  *column = conjunct->arguments[is_reversed];
  return (*column)->kind == EXPR_COLUMN && expr_is_constant(bound) && !bound->affinity ? bound
                                                                                       : NULL;
}

void outer_filter_shorten(struct binder *binder, const struct outer_filter *filter,
                          const struct derivation *steps) {
  if (filter->next || steps->kind != DERIVE_PROJECT || steps->input->kind != DERIVE_WINDOW)
    return;
  struct window *window = (struct window *)&steps->input->window;
  for (int i = 0; i < window->call_count; i++)
    if (window->calls[i].function > FUNCTION_DENSE_RANK &&
        window->calls[i].function != FUNCTION_LAG)
      return;
  for (int i = 0; i < filter->conjuncts.count; i++) {
    const struct expr *column, *bound = upper_bound(filter->conjuncts.items[i], &column);
    int call = bound ? steps->picks[column->index] - steps->input->input->column_count : -1;
    if (call >= 0 && call < window->call_count && window->calls[call].function <= FUNCTION_RANK) {
      window->leaders = bound;
      binder->is_filtered = true;
    }
  }
}
