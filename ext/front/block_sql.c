/* A block as SQL, for SQLite to run when the engine declines it. */
#include "front/bind_internal.h"

#include "column/source.h"
#include "front/own_sums.h"

static int relation_number(const struct relation *relation) {
  return ((const struct bound_relation *)relation)->number;
}

static bool has_column(const struct relation *relation, const char *name) {
  for (int i = 0; i < relation->column_count; i++)
    if (sqlite3_stricmp(relation->columns[i].name, name) == 0)
      return true;
  return false;
}

const char *relation_column_name(const struct relation *relation, int column) {
  if (column != COLUMN_ROWID)
    return relation->columns[column].name;
  return !has_column(relation, "rowid") ? "rowid"
         : !has_column(relation, "oid") ? "oid"
                                        : "_rowid_";
}

static bool print_own(void *context, sqlite3_str *sql, const struct expr *expr) {
  (void)context;
  if (own_sums_serve(expr))
    sqlite3_str_appendall(sql, OWN_SUM_MARK);
  if (expr->kind == EXPR_COLUMN) {
    sqlite3_str_appendf(sql, RELATION_PREFIX "%d.\"%w\"", relation_number(expr->relation),
                        relation_column_name(expr->relation, expr->index));
    return true;
  }
  if (!expr->subquery || expr->subquery->sql)
    return false;
  if (expr->kind == EXPR_IN_SELECT) {
    block_print_expression(sql, expr->arguments[0]);
    sqlite3_str_appendall(sql, " IN ");
  }
  sqlite3_str_appendall(sql, expr->kind == EXPR_EXISTS ? "EXISTS (" : "(");
  block_print(sql, expr->subquery->block, true);
  block_print_order(sql, expr->subquery->block);
  sqlite3_str_appendall(sql, ")");
  return true;
}

void block_print_expression(sqlite3_str *sql, const struct expr *expr) {
  expr_print(sql, expr, print_own, NULL);
}

static void print_list(sqlite3_str *sql, const char *first, const char *between,
                       struct expr *const *exprs, int count) {
  for (int i = 0; i < count; i++) {
    sqlite3_str_appendall(sql, i == 0 ? first : between);
    block_print_expression(sql, exprs[i]);
  }
}

/* In GROUP BY and ORDER BY, a bare number would be a column's. */
static void print_term(sqlite3_str *sql, const struct expr *term) {
  const struct expr *inner = term;
  while (inner->kind == EXPR_COLLATE || inner->kind == EXPR_PLUS || inner->kind == EXPR_NEGATE)
    inner = inner->arguments[0];
  if (inner->kind == EXPR_LITERAL)
    sqlite3_str_appendall(sql, "''");
  else
    block_print_expression(sql, term);
}

void block_print_rows(sqlite3_str *sql, const struct block *block) {
  for (int i = 0; i < block->relation_count; i++) {
    const struct relation *relation = block->relations[i];
    sqlite3_str_appendall(sql, i == 0            ? " FROM "
                               : relation->outer ? relation->outer
                               : relation->left  ? " LEFT JOIN "
                               : relation->cross ? " CROSS JOIN "
                                                 : ", ");
    sqlite3_str_appendf(sql, "%s AS " RELATION_PREFIX "%d%s", relation->sql,
                        relation_number(relation), relation->indexing);
    print_list(sql, " ON ", " AND ", relation->on, relation->on_count);
  }
  print_list(sql, " WHERE ", " AND ", block->where, block->where_count);
}

void block_print(sqlite3_str *sql, const struct block *block, bool with_having) {
  sqlite3_str_appendall(sql, block->output_count > 0 ? "SELECT " : "SELECT 1");
  print_list(sql, "", ", ", block->outputs, block->output_count);
  block_print_rows(sql, block);
  for (int i = 0; i < block->key_count; i++) {
    sqlite3_str_appendall(sql, i == 0 ? " GROUP BY " : ", ");
    print_term(sql, block->keys[i]);
  }
  print_list(sql, " HAVING ", "", &block->having, with_having && block->having);
}

void block_print_order(sqlite3_str *sql, const struct block *block) {
  for (int i = 0; i < block->order_count; i++) {
    const struct ordering *ordering = &block->order[i];
    sqlite3_str_appendall(sql, i == 0 ? " ORDER BY " : ", ");
    print_term(sql, ordering->expr);
    sqlite3_str_appendf(sql, " %s NULLS %s", ordering->descending ? "DESC" : "ASC",
                        ordering->nulls_first ? "FIRST" : "LAST");
  }
}
