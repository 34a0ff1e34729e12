#include "front/row_order.h"

#include "column/source.h"
#include "front/bind_internal.h"
#include "front/own_sums.h"

struct orderer {
  struct arena *arena;
  const struct block *block;
  struct row_order order;
  bool known; /* each loop so far meets its rows in the order of its terms */
  bool leads; /* the outermost one does */
};

static struct expr *make_column(struct arena *arena, struct relation *relation, int index) {
  struct expr *column = ARENA_NEW(arena, struct expr);
  *column = (struct expr){
      .kind = EXPR_COLUMN, .relation = relation, .index = index, .affinity = AFFINITY_INTEGER};
  if (index != COLUMN_ROWID) {
    const struct column_type *type = &relation->columns[index];
    column->affinity = type->affinity;
    column->collation = type->collation ? type->collation : "BINARY";
  }
  return column;
}

static struct expr *collate(struct arena *arena, struct expr *column, const char *collation) {
  if (sqlite3_stricmp(column->collation, collation) == 0)
    return column;
  struct expr *expr = ARENA_NEW(arena, struct expr);
  *expr = (struct expr){.kind = EXPR_COLLATE,
                        .affinity = column->affinity,
                        .collation = collation,
                        .explicit_collation = true};
  ARENA_PUSH(arena, expr->arguments, expr->argument_count, column);
  return expr;
}

static void add_term(struct orderer *orderer, struct expr *expr, bool descending) {
  ARENA_PUSH(orderer->arena, orderer->order.terms, orderer->order.count,
             ((struct ordering){expr, descending, !descending}));
}

static bool is_constant(const struct expr *expr) {
  return expr->kind == EXPR_LITERAL || expr->kind == EXPR_PARAMETER;
}

/* Whether WHERE leaves the column one value. */
static bool is_fixed(const struct block *block, const struct expr *column) {
  for (int i = 0; i < block->where_count; i++) {
    const struct expr *test = block->where[i];
    for (int side = 0; side < 2 && (test->kind == EXPR_EQUAL || test->kind == EXPR_IS); side++)
      if (expr_equal(test->arguments[side], column) && is_constant(test->arguments[!side]) &&
          !test->explicit_collation)
        return true;
  }
  return false;
}

static bool same_term(const struct expr *a, const struct expr *b) {
  return expr_equal(a, b) || (expr_is_rowid(a) && expr_is_rowid(b) && a->relation == b->relation);
}

/* SQLite walks a loop backwards if that suits ORDER BY. Its terms are those from `first` on. */
static void follow_direction(struct orderer *orderer, int first) {
  const struct block *block = orderer->block;
  struct ordering *term = &orderer->order.terms[first];
  bool backwards = false;
  for (int i = block->order_count - 1; i >= 0; i--)
    if (same_term(block->order[i].expr, term->expr))
      backwards = block->order[i].descending != term->descending;
  for (; backwards && term < orderer->order.terms + orderer->order.count; term++)
    *term = (struct ordering){term->expr, !term->descending, term->descending};
}

static bool can_read(const struct relation *relation, const struct btree *btree) {
  for (int i = 0; i < btree->column_count; i++) {
    int index = btree->columns[i].index;
    if (index < 0 || (relation->table && relation->table_columns[index] == COLUMN_ABSENT))
      return false;
  }
  return true;
}

static bool has_rowid(const struct relation *relation) {
  return relation->named &&
         (relation->access ? relation->named->rowid_name != NULL : relation->table != NULL);
}

static void add_btree(struct orderer *orderer, struct relation *relation,
                      const struct btree *btree) {
  struct arena *arena = orderer->arena;
  for (int i = 0; i < btree->column_count; i++) {
    const struct btree_column *column = &btree->columns[i];
    struct expr *expr =
        collate(arena, make_column(arena, relation, column->index), column->collation);
    if (!is_fixed(orderer->block, expr))
      add_term(orderer, expr, column->descending);
  }
}

/* An automatic index holds the columns that it is searched by, and then the others that are used.
 */
static void add_values(struct orderer *orderer, struct relation *relation,
                       const struct sqlite_loop *automatic) {
  struct arena *arena = orderer->arena;
  for (int i = 0; i < relation->column_count; i++) {
    struct expr *column = make_column(arena, relation, i);
    if (relation->used[i] && !expr_is_rowid(column) &&
        !(automatic && sqlite_loop_searches_by(automatic, relation->columns[i].name)))
      add_term(orderer, collate(arena, column, "BINARY"), false);
  }
}

/* Rows that have no key are ordered by their values: those that still tie look the same. */
static void add_identity(struct orderer *orderer, struct relation *relation) {
  const struct btree *primary = relation->named ? relation->named->primary : NULL;
  if (has_rowid(relation))
    add_term(orderer, make_column(orderer->arena, relation, COLUMN_ROWID), false);
  else if (primary)
    add_btree(orderer, relation, primary);
  else
    add_values(orderer, relation, NULL);
}

/* An automatic index of a large table is not followed: its text would need dictionaries. */
static void add_loop(struct orderer *orderer, const struct sqlite_loop *loop,
                     struct relation *relation, bool follows_order) {
  const struct btree *btree = sqlite_loop_btree(loop, relation);
  int first = orderer->order.count;
  bool known = true;
  if (btree && has_rowid(relation) && can_read(relation, btree))
    add_btree(orderer, relation, btree);
  else if (sqlite_loop_is_automatic(loop) && !relation->table)
    add_values(orderer, relation, loop);
  else
    known = sqlite_loop_walks_table(loop, relation);
  add_identity(orderer, relation);
  if (known && follows_order && orderer->order.count > first && !sqlite_loop_is_automatic(loop))
    follow_direction(orderer, first);
  orderer->known &= known;
  orderer->leads |= known && first == 0;
}

/* SQLite leaves out a LEFT JOIN that adds no row, and puts a subquery's tables in its place. */
static void add_loops(struct orderer *orderer, const struct sqlite_plan *plan, bool follows_order) {
  const struct block *block = orderer->block;
  bool *added = arena_array(orderer->arena, block->relation_count, sizeof *added);
  for (const struct sqlite_loop *loop = plan->loops; loop < plan->loops + plan->loop_count; loop++)
    for (int i = 0; i < block->relation_count; i++)
      if (!added[i] && sqlite_plan_find(plan, block->relations[i]) == loop && !loop->nested) {
        add_loop(orderer, loop, block->relations[i], follows_order);
        added[i] = true;
      }
  for (int i = 0; i < block->relation_count; i++) {
    struct relation *relation = block->relations[i];
    if (added[i] || (relation->left && relation->access && !sqlite_plan_find(plan, relation)))
      continue;
    add_identity(orderer, relation);
    orderer->known = false;
  }
}

/* SQLite takes no order from a virtual table unless all of ORDER BY is that table's. */
static bool joins_virtual_table(const struct block *block) {
  for (int i = 0; i < block->relation_count && block->relation_count > 1; i++)
    if (!block->relations[i]->access)
      return true;
  return false;
}

/* Whether there is no need to ask SQLite. Sieve's own tables give their rows by rowid for free. */
static bool has_one_way(const struct block *block) {
  const struct relation *relation = block->relations[0];
  return block->relation_count == 1 && has_rowid(relation) && relation->named->btree_count == 0 &&
         (block->where_count == 0 || !block->grouped);
}

/* Whether SQLite gives the rows in the derivation's order too, whatever reads them. */
static bool has_sqlites_order(const struct derivation *derivation) {
  const struct block *block = derivation->block;
  if (derivation->kind == DERIVE_COMPOUND)
    return derivation->compound != COMPOUND_ALL ||
           (has_sqlites_order(derivation->input) && has_sqlites_order(derivation->other));
  if (derivation->kind == DERIVE_WINDOW && derivation->window.terms.count > 0)
    return true;
  if (derivation->kind != DERIVE_BLOCK)
    return (derivation->kind == DERIVE_SORT && derivation->terms.count > 0) ||
           has_sqlites_order(derivation->input);
  for (int i = 0; i < block->relation_count && follows_row_order(block); i++)
    if (!block->relations[i]->named || block->relations[i]->derivation ||
        (block->relation_count == 1 && block->relations[i]->named->btree_count > 0))
      return keeps_derived_order(block);
  return true;
}

/* SQLite may drop a subquery's ORDER BY where the query around it has one. */
bool keeps_derived_order(const struct block *block) {
  const struct relation *relation = block->relations[0];
  const struct derivation *derivation = relation->derivation;
  return block->relation_count == 1 && derivation && relation->has_order && !block->distinct &&
         (derivation->kind != DERIVE_SORT || derivation->limit || block->order_count == 0) &&
         has_sqlites_order(derivation);
}

/* Groups are sorted by a LIMIT's ORDER BY only, and that may turn the loops around. */
static bool asks_order(const struct block *block) {
  return block->order_count > 0 && (!block->grouped || block->limit);
}

static bool descends(const struct block *block) {
  for (int i = 0; i < block->order_count && asks_order(block); i++)
    if (block->order[i].descending)
      return true;
  return false;
}

/* Whether a group's rows come as the loops would meet them if nothing were grouped. A lone max()
 * walks an index backwards. */
static bool groups_in_order(const struct block *block, const struct row_order *order) {
  return !descends(block) && (block->key_count > 0 || order->count == 1);
}

/* Of rows that SQLite gives as it finds them. It can sort those of each outer row by themselves.
 * A lone table that is read in some unknown way has few rows to give, whatever the LIMIT. */
static bool sorting_would_cost(const struct orderer *orderer) {
  const struct block *block = orderer->block;
  for (int i = 0; i < block->relation_count; i++)
    if (block->relations[i]->derivation &&
        !(block->limit && block->relations[i]->derivation->streams))
      return false;
  if (block->grouped)
    return block->distinct && block->limit;
  return block->limit ? !orderer->leads || joins_virtual_table(block)
                      : !orderer->leads && block->relation_count == 1;
}

struct row_order row_order_of(struct connection *connection, struct arena *arena,
                              const struct block *block, struct parameters parameters) {
  struct orderer orderer = {arena, block, .known = true};
  if (keeps_derived_order(block))
    return (struct row_order){.kind = ORDER_NATURAL};
  if (block->order_is_tails && block->order_count > 0) { /* its ties must fall as they do there */
    struct block unordered = *block;
    unordered.order_count = 0;
    struct row_order order = row_order_of(connection, arena, &unordered, parameters);
    order.kind = order.kind == ORDER_NATURAL ? ORDER_SORTED : order.kind;
    return order;
  }
  if (has_one_way(block)) {
    add_identity(&orderer, block->relations[0]);
    bool backwards = descends(block) && expr_is_rowid(block->order[0].expr);
    orderer.order.kind = block->grouped && !backwards ? ORDER_NATURAL : ORDER_SORTED;
    return orderer.order;
  }
  struct sqlite_plan plan = sqlite_plan_of(connection, arena, block, parameters, asks_order(block));
  bool streams = block->order_count == 0 || (!plan.sorts_rows && !block->grouped);
  add_loops(&orderer, &plan, streams);
  if (block->grouped)
    orderer.known &= plan.sorts_groups || groups_in_order(block, &orderer.order);
  if (block->grouped ? orderer.known : orderer.known && block->order_count == 0)
    orderer.order.kind = ORDER_NATURAL;
  else if (streams && connection->offload == OFFLOAD_AUTO && sorting_would_cost(&orderer))
    orderer.order.kind = ORDER_UNKNOWN;
  else
    orderer.order.kind = ORDER_SORTED;
  return orderer.order;
}

/* Adds the terms that can still break a tie. */
static void add_ties(struct arena *arena, struct block *block, const struct ordering *terms,
                     int count) {
  for (int i = 0; i < count; i++) {
    bool listed = false;
    for (int k = 0; k < block->order_count && !listed; k++)
      listed = same_term(block->order[k].expr, terms[i].expr);
    if (!listed)
      ARENA_PUSH(arena, block->order, block->order_count, terms[i]);
  }
}

static void add_keys(struct arena *arena, struct block *block) {
  for (int i = 0; i < block->key_count; i++)
    add_ties(arena, block, &(struct ordering){block->keys[i], false, true}, 1);
}

/* A LIMIT or an OFFSET, or -1 if it is negative, huge or no plain integer. */
static int64_t read_count(const struct expr *expr, struct parameters parameters) {
  struct value value = expr ? plain_value(expr, parameters) : value_integer(0);
  return value.type == SQLITE_INTEGER && value.integer >= 0 && value.integer < INT64_MAX / 2
             ? value.integer
             : -1;
}

static void note_exists(void *found, const struct expr *expr) {
  *(bool *)found |= expr->kind == EXPR_EXISTS;
}

/* A sum hides the LIMIT from SQLite's planner, which might else choose another plan for it. So
 * would an OFFSET, under which new versions make no join of an EXISTS. */
const char *row_order_sql(struct connection *connection, struct arena *arena,
                          const struct block *block, struct parameters parameters,
                          int64_t *skipped) {
  int64_t limit = block->limit ? read_count(block->limit, parameters) : -1;
  int64_t offset = read_count(block->offset, parameters);
  bool limited = limit >= 0 && offset >= 0;
  struct row_order order = follows_row_order(block) && block->relation_count > 0
                               ? row_order_of(connection, arena, block, parameters)
                               : (struct row_order){.kind = ORDER_SORTED};
  struct block asked = *block;
  asked.order = NULL;
  asked.order_count = 0;
  if (block->limit || block->sorted)
    add_ties(arena, &asked, block->order, block->order_count);
  if (order.kind == ORDER_SORTED && block->grouped)
    add_keys(arena, &asked);
  else if (order.kind == ORDER_SORTED)
    add_ties(arena, &asked, order.terms, order.count);

  sqlite3_str *sql = arena_builder(arena);
  sqlite_plan_print_select(arena, sql, block, limited || block->whole);
  block_print_order(sql, &asked);
  bool tail_only_counts = !block->having && (block->sorted || block->order_count == 0);
  bool has_exists = false;
  block_visit(block, note_exists, &has_exists);
  *skipped = limited && tail_only_counts && !has_exists ? offset : 0;
  if (limited)
    sqlite3_str_appendf(sql, " LIMIT %lld + 0", (long long)(limit + offset - *skipped));
  if (*skipped > 0)
    sqlite3_str_appendf(sql, " OFFSET %lld", (long long)*skipped);
  return arena_text(arena, sql);
}

const char *row_order_whole_sql(struct connection *connection, struct arena *arena,
                                const struct block *block, struct parameters parameters,
                                int64_t wanted) {
  struct block whole = *block;
  struct expr limit = {.kind = EXPR_LITERAL,
                       .text = arena_printf(arena, "%lld", (long long)wanted)};
  whole.outputs = block->results ? block->results : block->outputs;
  whole.output_count = block_result_count(block);
  whole.sorted = true;
  whole.limit = wanted >= 0 ? &limit : NULL;
  whole.offset = NULL;
  int64_t skipped;
  return own_sums_apply(connection, arena,
                        row_order_sql(connection, arena, &whole, parameters, &skipped));
}
