/* Derivations of whole SELECTs: of a relation's, and of the statement's own. */
#include "front/derive_internal.h"

#include "front/render.h"
#include "front/token.h"

/* One SELECT, while it is bound. */
struct deriver {
  struct binder *binder;
  const struct select *select;
  const bool *needed; /* for each column. Those that are become the derivation's, in their order */
  int width;
  struct outer_filter filter;
  const struct ast *order, *limit;
  bool is_indexed; /* SQLite may find some core's rows in the order of ORDER BY */
};

static bool has_set_operation(const struct select *select) {
  for (int i = 1; i < select->core_count; i++)
    if (select->cores[i]->ast->compound != COMPOUND_ALL)
      return true;
  return false;
}

/* That of the first core in which the column has any. */
static const char *column_collation(const struct select *select, int column, int core_count) {
  for (int i = 0; i < core_count; i++)
    if (select->cores[i]->outputs[column].expression->type.collation)
      return collation_or_null(select->cores[i]->outputs[column].expression->type.collation);
  return NULL;
}

static struct derivation *sort_and_limit(struct deriver *deriver, struct derivation *input,
                                         struct sort_terms terms) {
  struct binder *binder = deriver->binder;
  const struct ast *limit = deriver->limit;
  if (!deriver->order && !limit)
    return input;
  struct derivation *sort = derivation_create(binder, DERIVE_SORT, input);
  sort->column_count = deriver->width;
  sort->terms = terms;
  sort->streams = input->streams && (!deriver->order || deriver->is_indexed);
  if (!limit)
    return sort;
  if ((limit->holds & ~HOLDS_SUBQUERY) || (sort->streams && input->kind != DERIVE_BLOCK))
    binder_decline(binder, "its LIMIT is no constant, or SQLite may stop there");
  sort->limit = bind_expression(binder, NULL, limit->children[limit->reversed]);
  sort->offset =
      limit->count > 1 ? bind_expression(binder, NULL, limit->children[!limit->reversed]) : NULL;
  if (input->kind == DERIVE_BLOCK) {
    input->block->limit = (struct expr *)sort->limit;
    input->block->offset = (struct expr *)sort->offset;
  }
  return sort;
}

static struct expr *bind_result(struct binder *binder, const struct instance *instance,
                                struct ast *ast) {
  binder->takes_steps = true;
  struct expr *expr = bind_expression(binder, instance, ast);
  binder->takes_steps = false;
  return expr;
}

/* Terms that are no result become further columns. */
static struct sort_terms bind_order(struct deriver *deriver, const struct instance *instance,
                                    struct block *block, struct exprs *exprs) {
  struct binder *binder = deriver->binder;
  const struct ast *order = deriver->order;
  for (int i = 0; i < order->count; i++) {
    const struct ast *term = order->children[i];
    ARENA_PUSH(binder->arena, block->order, block->order_count,
               ((struct ordering){bind_result(binder, instance, term->children[0]),
                                  term->descending, term->nulls_first}));
  }
  if (!(instance->core->holds & HOLDS_WINDOW)) {
    bind_ties(binder, instance->core, block);
    block->order_is_tails = !can_hint_order(order);
  }
  struct sort_terms terms = {arena_array(binder->arena, block->order_count, sizeof *terms.items),
                             block->order_count};
  for (int i = 0; i < terms.count; i++) {
    struct ordering ordering = block->order[i];
    int column = 0;
    while (column < exprs->count && !expr_equal(exprs->items[column], ordering.expr))
      column++;
    if (column == exprs->count)
      column = exprs_add(binder->arena, exprs, expr_uncollated(ordering.expr));
    terms.items[i] = (struct sort_term){column, collation_or_null(ordering.expr->collation),
                                        ordering.descending, ordering.nulls_first};
  }
  deriver->is_indexed = expr_is_indexed(block->order[0].expr);
  if (instance->core->ast->distinct && exprs->count > deriver->width)
    binder_decline(binder, "DISTINCT is ordered by something that it does not give");
  return terms;
}

static struct sort_terms all_columns(const struct deriver *deriver) {
  struct sort_terms terms = {
      arena_array(deriver->binder->arena, deriver->width, sizeof *terms.items), deriver->width};
  for (int i = 0; i < terms.count; i++)
    terms.items[i] = (struct sort_term){.column = i, .nulls_first = true};
  return terms;
}

static struct derivation *derive_distinct(struct deriver *deriver, const struct core *core,
                                          const struct derivation *input) {
  struct derivation *distinct = derivation_create(deriver->binder, DERIVE_DISTINCT, input);
  distinct->terms = all_columns(deriver);
  distinct->streams = input->streams;
  for (int i = 0; i < core->output_count; i++)
    distinct->terms.items[i].collation =
        collation_or_null(core->outputs[i].expression->type.collation);
  return distinct;
}

static struct derivation *derive_core(struct deriver *deriver, const struct core *core) {
  struct binder *binder = deriver->binder;
  struct arena *arena = binder->arena;
  if (core->ast->values)
    binder_decline(binder, "a part of it is VALUES");
  struct block *block = ARENA_NEW(arena, struct block);
  const struct instance *instance = bind_rows(binder, block, core, NULL);
  block->distinct =
      core->ast->distinct && core->item_count > 0 && bind_distinct(binder, block, instance);
  struct expr **results = (struct expr **)arena_array(arena, core->output_count, sizeof *results);
  struct exprs exprs = {0};
  for (int i = 0; i < core->output_count; i++)
    if (deriver->needed[i]) {
      results[i] = bind_result(binder, instance, core->outputs[i].expression);
      ARENA_PUSH(arena, exprs.items, exprs.count, results[i]);
    }
  bool only_lists = block->relation_count == 1 && block->where_count == 0 && !block->grouped;
  outer_filter_apply(binder, &deriver->filter, core, block, results);
  bool alone = deriver->select->core_count == 1;
  struct sort_terms terms = {0};
  if (alone && deriver->order)
    terms = bind_order(deriver, instance, block, &exprs);
  else if (deriver->order)
    deriver->is_indexed |=
        expr_is_indexed(results[ast_uncollated(deriver->order->children[0]->children[0])->index]);
  const struct ast *having = ast_child(core->ast, AST_HAVING);
  struct derivation *derivation = derive_steps(
      binder, block, exprs, having ? bind_result(binder, instance, having->children[0]) : NULL);
  outer_filter_shorten(binder, &deriver->filter, derivation);
  derivation->only_lists = only_lists && derivation->kind == DERIVE_BLOCK;
  if (core->ast->distinct && !block->distinct)
    derivation = derive_distinct(deriver, core, derivation);
  return alone ? sort_and_limit(deriver, derivation, terms) : derivation;
}

static struct sort_terms compound_order(const struct deriver *deriver) {
  const struct select *select = deriver->select;
  struct sort_terms terms = {0};
  for (int i = 0; deriver->order && i < deriver->order->count; i++) {
    const struct ast *term = deriver->order->children[i];
    const struct ast *expression = term->children[0];
    int column = ast_uncollated(term->children[0])->index;
    const char *collation = column_collation(select, column, select->core_count);
    if (ast_unwrapped(term->children[0])->kind != AST_OUTPUT) {
      if (has_set_operation(select))
        binder_decline(deriver->binder, "a compound is ordered under another collation");
      collation = collation_or_null(expression->type.collation);
    }
    ARENA_PUSH(deriver->binder->arena, terms.items, terms.count,
               ((struct sort_term){column, collation, term->descending, term->nulls_first}));
  }
  return terms;
}

static struct derivation *derive_compound(struct deriver *deriver) {
  const struct select *select = deriver->select;
  struct derivation *derivation = derive_core(deriver, select->cores[0]);
  bool merges = derivation->streams;
  for (int i = 1; i < select->core_count; i++) {
    binder_descend(deriver->binder);
    derivation = derivation_create(deriver->binder, DERIVE_COMPOUND, derivation);
    derivation->other = derive_core(deriver, select->cores[i]);
    derivation->compound = select->cores[i]->ast->compound;
    derivation->streams = derivation->compound == COMPOUND_ALL ? derivation->input->streams
                                                               : merges && deriver->order;
    derivation->terms = all_columns(deriver);
    for (int c = 0; c < select->column_count && derivation->compound != COMPOUND_ALL; c++) {
      const char *collation = column_collation(select, c, select->core_count);
      if (collation != column_collation(select, c, 1))
        binder_decline(deriver->binder, "a compound takes a collation from a later part");
      derivation->terms.items[c].collation = collation;
    }
  }
  deriver->binder->depth -= select->core_count - 1;
  return sort_and_limit(deriver, derivation, compound_order(deriver));
}

/* Columns that nothing reads still count where rows are compared, where min() and max() choose a
 * row, where windows order the rows, and where they alone make a core aggregate. */
static bool needs_all_columns(const struct select *select) {
  for (int i = 0; i < select->core_count; i++) {
    const struct core *core = select->cores[i];
    if (core->ast->distinct || core->has_extreme || core->holds & HOLDS_WINDOW ||
        (core->grouped && !ast_child(core->ast, AST_GROUP)))
      return true;
  }
  return has_set_operation(select) || (select->core_count > 1 && ast_child(select->ast, AST_ORDER));
}

/* Sets the derivation's number for each column, or COLUMN_ABSENT. `used` is NULL for all. */
static const struct derivation *derive_select(struct binder *binder, const struct select *select,
                                              const bool *used, struct outer_filter filter,
                                              int *columns) {
  if (select->recursive || select->is_volatile || select->correlated)
    binder_decline(binder, "it is recursive, correlated or not deterministic");
  bool *needed = arena_array(binder->arena, select->column_count, sizeof *needed);
  struct deriver deriver = {.binder = binder,
                            .select = select,
                            .needed = needed,
                            .filter = filter,
                            .order = ast_child(select->ast, AST_ORDER),
                            .limit = ast_child(select->ast, AST_LIMIT)};
  deriver.filter.by_value = has_set_operation(select);
  deriver.filter.conjuncts.count = deriver.limit ? 0 : filter.conjuncts.count;
  bool all = !used || needs_all_columns(select);
  for (int i = 0; i < select->column_count; i++)
    columns[i] = (needed[i] = all || used[i]) ? deriver.width++ : COLUMN_ABSENT;
  return select->core_count > 1 ? derive_compound(&deriver)
                                : derive_core(&deriver, select->cores[0]);
}

/* One derivation, bound by a binder of its own. */
struct attempt {
  struct binder binder;
  struct bound_relation *bound; /* NULL for the statement's */
  const struct derivation *derivation;
  int *columns;
  struct outer_filter of_readers; /* of a CTE that has several */
  struct hash filter;
};

static struct hash hash_tokens(struct hash hash, const char *sql) {
  for (struct token token = token_next(sql); token.kind != TOKEN_END; token = token_next(token.end))
    hash = hash_extend(hash, token.start, (size_t)(token.end - token.start));
  return hash;
}

static void derive_relation(struct attempt *attempt) {
  struct binder *binder = &attempt->binder;
  struct bound_relation *bound = attempt->bound;
  const struct select *select = bound->item ? bound->item->select : NULL;
  bool shared = select && select->readers > 1;
  struct outer_filter filter = shared ? attempt->of_readers : outer_filter_of(binder, bound);
  sqlite3_str *sql = arena_builder(binder->arena);
  for (const struct outer_filter *reader = &filter; reader; reader = reader->next)
    for (int i = 0; i < reader->conjuncts.count; i++) {
      sqlite3_str_appendall(sql, i == 0 ? " OR " : " AND ");
      block_print_expression(sql, reader->conjuncts.items[i]);
    }
  attempt->columns = arena_array(binder->arena, bound->relation.column_count, sizeof(int));
  for (int i = 0; i < bound->relation.column_count; i++)
    attempt->columns[i] = i;
  attempt->derivation = select ? derive_select(binder, select, shared ? select->used : bound->used,
                                               filter, attempt->columns)
                               : outer_join_derive(binder, bound, &filter);
  if (binder->is_filtered || !select)
    attempt->filter = hash_tokens((struct hash){0}, arena_text(binder->arena, sql));
}

static void derive_alone(void *context) {
  struct attempt *attempt = context;
  struct binder *binder = &attempt->binder;
  binder_descend(binder);
  const struct select *select = binder->resolution->select;
  if (attempt->bound)
    derive_relation(attempt);
  else
    attempt->derivation =
        derive_select(binder, select, NULL, (struct outer_filter){0},
                      arena_array(binder->arena, select->column_count, sizeof(int)));
  bind_relations(binder);
  bool served = attempt->bound && attempt->bound->enclosure && outer_join_is_served(attempt->bound);
  for (int i = 0; i < binder->relation_count; i++) {
    const struct bound_relation *bound = binder->relations[i];
    served |= bound->wanted && (bound->relation.table || bound->relation.derivation);
  }
  if (!served)
    binder_decline(binder, "no sieve_index holds all the columns that it uses");
  for (int i = 0; i < binder->whole_block_count; i++) {
    struct block *block = binder->whole_blocks[i];
    sqlite3_str *sql = arena_builder(binder->arena);
    block_print(sql, block, true);
    block->shape = sql_shape(arena_text(binder->arena, sql), "whole");
  }
}

/* An earlier reader of the same CTE, or NULL. */
static const struct relation *earlier_reader(const struct binder *binder,
                                             const struct bound_relation *bound) {
  for (int i = 0; binder->relations[i] != bound; i++)
    if (binder->relations[i]->item && binder->relations[i]->item->select == bound->item->select)
      return &binder->relations[i]->relation;
  return NULL;
}

void bind_derivation(struct binder *binder, struct bound_relation *bound) {
  struct relation *relation = &bound->relation;
  struct select *select = bound->item ? bound->item->select : NULL;
  bool shared = select && select->readers > 1;
  const struct relation *earlier = shared ? earlier_reader(binder, bound) : NULL;
  struct attempt attempt = {.binder = binder_within(binder), .bound = bound};
  if (shared && !earlier)
    attempt.of_readers = outer_filter_of_readers(binder, select);
  bool is_whole = shared && !earlier && !attempt.of_readers.next; /* so it serves any binder */
  if (earlier) {
    attempt.derivation = earlier->derivation;
    attempt.columns = (int *)earlier->table_columns;
    attempt.filter = earlier->filter_identity;
  } else if (is_whole && select->is_derived) {
    attempt.derivation = select->derivation;
    attempt.columns = select->derived_columns;
  } else {
    int status = arena_run(binder->arena, derive_alone, &attempt, binder->arena->error);
    arena_check(binder->arena, status == SIEVE_DECLINED ? SQLITE_OK : status);
    attempt.derivation = status == SQLITE_OK ? attempt.derivation : NULL;
    binder->size = attempt.binder.size;
  }
  if (is_whole) {
    select->is_derived = true;
    select->derivation = attempt.derivation;
    select->derived_columns = attempt.columns;
  }
  if (!(relation->derivation = attempt.derivation))
    return;
  relation->table_columns = attempt.columns;
  relation->identity = hash_tokens((struct hash){0}, relation->sql);
  relation->filter_identity = attempt.filter;
}

static bool asks_for_each_row(const struct ast *ast) {
  if (ast->kind == AST_SELECT)
    return ast->select && ast->select->correlated;
  if (ast->kind == AST_OUTPUT)
    return asks_for_each_row(output_expression(ast));
  for (int i = 0; i < ast->count && ast->holds & HOLDS_SUBQUERY; i++)
    if (asks_for_each_row(ast->children[i]))
      return true;
  return false;
}

/* Under a LIMIT, SQLite needs the result columns of few rows, but the order of all. */
static bool runs_subqueries_for_all(const struct select *select) {
  const struct core *core = select->cores[0];
  const struct ast *order = ast_child(select->ast, AST_ORDER);
  for (int i = 0; order && i < order->count; i++)
    if (asks_for_each_row(order->children[i]->children[0]))
      return true;
  for (int i = 0; i < core->output_count && !ast_child(select->ast, AST_LIMIT); i++)
    if (asks_for_each_row(core->outputs[i].expression))
      return true;
  return false;
}

enum gain statement_gain(const struct select *select) {
  const struct core *core = select->cores[0];
  bool ordered = ast_child(select->ast, AST_ORDER);
  if (select->core_count > 1 && (ordered || has_set_operation(select)))
    return GAIN_STEPS;
  for (int i = 0; i < select->core_count; i++)
    if (select->cores[i]->holds & HOLDS_WINDOW || select->cores[i]->gathers ||
        (select->cores[i]->has_quantile && ast_child(select->cores[i]->ast, AST_GROUP)))
      return GAIN_STEPS;
  if (select->core_count > 1 || core->grouped || core->ast->distinct || core->item_count == 0)
    return GAIN_NOTHING;
  if (runs_subqueries_for_all(select))
    return GAIN_STEPS;
  const struct item *last = core->items[core->item_count - 1];
  bool lists = !ast_child(core->ast, AST_WHERE) && !(ordered && ast_child(select->ast, AST_LIMIT));
  if (lists && (last->join >= JOIN_RIGHT ||
                (core->item_count == 1 && last->select && !last->select->recursive &&
                 statement_gain(last->select) == GAIN_STEPS)))
    return GAIN_STEPS;
  return ordered ? GAIN_SORT : GAIN_NOTHING;
}

bool statement_gathers_rows(const struct select *select) {
  return select->core_count == 1 && !ast_child(select->ast, AST_LIMIT) &&
         (select->cores[0]->grouped || ast_child(select->ast, AST_ORDER));
}

struct binding *bind_statement(struct connection *connection, struct arena *arena,
                               const struct resolution *resolution) {
  const struct select *select = resolution->select;
  struct attempt attempt = {.binder = {connection, arena, resolution, .for_engine = true}};
  if (resolution->syntax->creates)
    binder_decline(&attempt.binder, "a new table takes the affinities of its SELECT");
  derive_alone(&attempt);
  struct binding *binding = ARENA_NEW(arena, struct binding);
  *binding =
      (struct binding){.derivation = attempt.derivation,
                       .reads_served = true,
                       .reads_tables = true,
                       .column_count = select->column_count,
                       .types = arena_array(arena, select->column_count, sizeof *binding->types),
                       .sql = render_alone(arena, select),
                       .hints = "",
                       .tail = ""};
  for (int i = 0; i < select->column_count; i++) {
    const char *declared = select->cores[0]->outputs[i].expression->type.declared;
    declared = declared ? declared : "";
    binding->types[i] =
        (struct column_type){.declared = declared, .affinity = affinity_of_type(declared)};
  }
  return binding;
}
