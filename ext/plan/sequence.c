#include "plan/sequence.h"

#include "plan/input.h"
#include "plan/scalar.h"

static bool chunk_ascends(const struct chunk *rowids) {
  for (uint32_t row = 1; rowids && row < rowids->rows; row++)
    if (chunk_value(rowids, row - 1).integer >= chunk_value(rowids, row).integer)
      return false;
  return true;
}

/* A stored part is in rowid order, but changed rows follow all the others. */
static bool is_in_rowid_order(struct arena *arena, struct source *source) {
  struct value highest = value_null();
  for (int part = 0; part < source->part_count; part++) {
    struct chunk_summary rowids;
    if (source->parts[part].rows == 0)
      continue;
    arena_check(arena,
                source->methods->summarize(source, part, COLUMN_ROWID, &rowids, arena->error));
    if (value_compare(&rowids.low, &highest) <= 0 || rowids.high.type == SQLITE_NULL ||
        !chunk_ascends(source_held_chunk(source, part, COLUMN_ROWID)))
      return false;
    highest = rowids.high;
  }
  return true;
}

/* The input whose positions are ordered as the expression is, which spares reading it; or NULL. */
static struct input *positioned_input(struct planner *planner, const struct expr *expr) {
  if (!expr_is_rowid(expr) || !expr->relation->table)
    return NULL;
  struct input *input = input_of(planner, expr->relation);
  return is_in_rowid_order(planner->arena, input->source) ? input : NULL;
}

static struct key_parts parts_of(struct planner *planner, const struct ordering *terms, int count) {
  struct nodes *nodes = planner->nodes;
  struct key_parts parts = {0};
  for (const struct ordering *term = terms; term < terms + count; term++) {
    int first = parts.count;
    struct input *input = positioned_input(planner, term->expr);
    if (input)
      key_parts_add(planner, &parts, input_position(planner, input), input->source->rows + 1);
    else
      group_key_create(planner, scalar_term(planner, term->expr), term->expr->collation, &parts);
    for (int i = first; i < parts.count && term->descending; i++)
      parts.values[i] = node_binary(nodes, OP_SUBTRACT, node_argument(nodes, parts.sizes[i] - 1),
                                    parts.values[i]);
  }
  return parts;
}

static bool has_loop(const struct pipeline *rows) {
  for (int i = 0; i < rows->steps.count; i++)
    if (rows->steps.items[i].first)
      return true;
  return false;
}

static bool leads_scan(struct planner *planner, const struct pipeline *rows,
                       const struct ordering *term) {
  return rows->input && !term->descending && positioned_input(planner, term->expr) == rows->input;
}

bool sequence_is_scanned(struct planner *planner, const struct pipeline *rows,
                         const struct ordering *terms, int count) {
  return count > 0 && leads_scan(planner, rows, terms) && !has_loop(rows);
}

/* Without a loop a scanned row gives at most one, so nothing after its rowid breaks a tie. */
static int count_needed(const struct pipeline *rows, const struct ordering *terms, int count) {
  for (int i = 0; i < count && !has_loop(rows); i++)
    if (expr_is_rowid(terms[i].expr) && terms[i].expr->relation == rows->input->relation)
      return i + 1;
  return count;
}

void sequence_sort_rows(struct planner *planner, struct pipeline *rows,
                        const struct ordering *terms, int count) {
  if (count == 0 || sequence_is_scanned(planner, rows, terms, count))
    return;
  struct key_parts parts = parts_of(planner, terms, count_needed(rows, terms, count));
  rows->words = key_parts_pack(planner, &parts, parts.values, &rows->word_count);
  planner->plan->sort_words = rows->word_count;
  planner->plan->spans_in_order = leads_scan(planner, rows, terms);
}

struct node *sequence_of_first_row(struct aggregation *aggregation, const struct ordering *terms,
                                   int count) {
  struct planner *planner = aggregation->planner;
  struct nodes *nodes = planner->nodes;
  struct key_parts parts = parts_of(planner, terms, count_needed(&aggregation->rows, terms, count));
  int word_count;
  struct node **words = key_parts_pack(planner, &parts, parts.values, &word_count);
  if (word_count > 1)
    return NULL;
  struct node *top = node_constant(nodes, MOST_PART_SIZE);
  return node_binary(nodes, OP_SUBTRACT, top,
                     aggregation_max(aggregation, node_binary(nodes, OP_SUBTRACT, top, words[0])));
}
