/* Columns that USING or NATURAL joins. Their name means the left one, after a RIGHT join the right
 * one, and after a FULL join the first that is not NULL.
 *
 * Some versions of SQLite give such a merged column the affinity and collation of its first source,
 * and others give it none. A core in which that could show is left to SQLite. */
#include "front/resolve_internal.h"

static bool is_numeric(enum affinity affinity) {
  return affinity >= AFFINITY_NUMERIC;
}

static bool convert_alike(enum affinity a, enum affinity b) {
  return a == b || (is_numeric(a) && is_numeric(b));
}

static struct ast *meaning_of(struct ast *ast) {
  ast = ast_uncollated(ast);
  return ast->kind == AST_OUTPUT ? meaning_of(output_expression(ast)) : ast;
}

void merge_column(struct resolver *resolver, struct ast *ast, struct item *item, int column) {
  if (item->ast->join == JOIN_RIGHT) {
    ast->count = 0;
    make_column(resolver, ast, item, column);
  } else if (item->ast->join == JOIN_FULL) {
    if (!ast_is_merged(ast))
      ARENA_PUSH(resolver->arena, ast->children, ast->count,
                 new_column(resolver, ast->item, ast->index));
    ARENA_PUSH(resolver->arena, ast->children, ast->count, new_column(resolver, item, column));
    ast->type = (struct column_type){.name = ast->type.name};
    ast->unsure = ast->children[0]->unsure || ast->children[0]->type.affinity != AFFINITY_NONE;
  }
}

/* The item's column of that name if it is joined to an earlier one, or else -1. */
static int find_joined(const struct item *item, const char *name) {
  int column = item_find_column(item, name);
  return column >= 0 && item->joined[column] ? column : -1;
}

/* What the name of `first`'s column means once the items before `end` are joined. */
static struct ast *new_joined_column(struct resolver *resolver, struct item *first, int column,
                                     int end) {
  struct ast *ast = new_column(resolver, first, column);
  for (int i = first->index + 1; i < end; i++) {
    int joined = find_joined(first->core->items[i], first->columns[column].name);
    if (joined >= 0)
      merge_column(resolver, ast, first->core->items[i], joined);
  }
  return ast;
}

struct ast *join_by_name(struct resolver *resolver, struct item *item, int column) {
  for (int i = 0; i < item->index && column >= 0; i++) {
    struct item *earlier = item->core->items[i];
    int match = item_find_column(earlier, item->columns[column].name);
    if (match < 0 || (item->ast->natural && item_hides(earlier, match)))
      continue;
    struct ast *equal = ARENA_NEW(resolver->arena, struct ast);
    *equal = (struct ast){.kind = AST_OPERATION, .operation = EXPR_EQUAL, .holds = HOLDS_COLUMN};
    ARENA_PUSH(resolver->arena, equal->children, equal->count,
               new_joined_column(resolver, earlier, match, item->index));
    ARENA_PUSH(resolver->arena, equal->children, equal->count, new_column(resolver, item, column));
    item->joined[column] = true;
    return equal;
  }
  return NULL;
}

static bool has_right_join_after(const struct core *core, int index) {
  for (int i = index + 1; i < core->item_count; i++)
    if (core->items[i]->ast->join >= JOIN_RIGHT)
      return true;
  return false;
}

/* To the left of a RIGHT or FULL join, SQLite writes a column that is joined later by its name
 * alone. */
struct ast *new_star_column(struct resolver *resolver, struct item *item, int column) {
  const struct core *core = item->core;
  const char *name = item->columns[column].name;
  bool is_joined_later = false;
  for (int i = item->index + 1; i < core->item_count; i++)
    is_joined_later |= find_joined(core->items[i], name) >= 0;
  if (!is_joined_later || !has_right_join_after(core, item->index))
    return new_column(resolver, item, column);
  struct item *const *first = core->items;
  while (item_find_column(*first, name) < 0)
    first++;
  return new_joined_column(resolver, *first, item_find_column(*first, name), core->item_count);
}

static bool is_plain(const struct item *item, int column) {
  return !item->columns[column].collation &&
         !(item->select ? item->select->unsure[column] : item->table->opaque);
}

/* Beside a RIGHT or FULL join, SQLite also merges the left side of each such equality. */
static bool merges_unlike(const struct item *item, int column) {
  int sources = 0;
  bool alike = is_plain(item, column);
  for (int i = 0; i < item->index; i++) {
    const struct item *earlier = item->core->items[i];
    int match = item_find_column(earlier, item->columns[column].name);
    sources += match >= 0;
    alike &= match < 0 ||
             (is_plain(earlier, match) &&
              convert_alike(earlier->columns[match].affinity, item->columns[column].affinity));
  }
  return !alike && (sources > 1 || item->ast->join == JOIN_FULL);
}

void check_joins_by_name(struct core *core) {
  if (!has_right_join_after(core, 0))
    return;
  for (int i = 1; i < core->item_count; i++)
    for (int column = 0; column < core->items[i]->column_count; column++)
      if (core->items[i]->joined[column] && merges_unlike(core->items[i], column))
        core->obstacle = "USING or NATURAL merges columns of different types: write it with ON";
}

void check_merged_affinity(struct ast *ast) {
  ast = meaning_of(ast);
  for (int i = 0; ast->kind == AST_ROW && i < ast->count; i++)
    check_merged_affinity(ast->children[i]);
  if (ast_is_merged(ast) && ast->unsure)
    ast->item->core->obstacle = "SQLite's versions differ on the affinity of a column that a FULL "
                                "join merges: write it with coalesce()";
}

/* Whether a comparison of the two converts nothing, with the first one's affinity or without. */
static bool converts_nothing(const struct ast *merged, const struct ast *other) {
  enum affinity affinity = merged->children[0]->type.affinity;
  if (ast_is(other, EXPR_NEGATE) && is_numeric(affinity))
    return true;
  if (ast_is(other, EXPR_LITERAL))
    return affinity == AFFINITY_BLOB || sqlite3_stricmp(other->name, "NULL") == 0 ||
           (*other->name == '\'') == (affinity == AFFINITY_TEXT);
  return other->kind == AST_COLUMN && !other->unsure &&
         convert_alike(affinity, other->type.affinity);
}

static bool compares(const struct ast *ast) {
  return ast->kind == AST_CASE_OF || ast_is(ast, EXPR_IN_SELECT) ||
         (ast->kind == AST_OPERATION && ast->operation >= EXPR_EQUAL &&
          ast->operation <= EXPR_IN_LIST);
}

static void check_pair(struct ast *operand, struct ast *other) {
  if (!ast_is_merged(meaning_of(operand)) ||
      !converts_nothing(meaning_of(operand), meaning_of(other)))
    check_merged_affinity(operand);
}

void check_merged_operands(struct ast *ast) {
  for (int i = 1; i < ast->count && compares(ast); i++) {
    check_pair(ast->children[0], ast->children[i]);
    check_pair(ast->children[i], ast->children[0]);
  }
}
