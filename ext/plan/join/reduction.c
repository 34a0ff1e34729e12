#include "plan/join/reduction.h"

#include "plan/join/join_table.h"

#include <math.h>

#define FEW_KEYS 0.3

struct reduction {
  struct join_key key;
  struct array *bits;
  double share;
};

/* The scan with only the filters before its first loop, but for other subqueries' searches. */
static struct pipeline first_filters(struct planner *planner, const struct pipeline *outer) {
  struct pipeline scan = *outer;
  scan.steps = (struct steps){.row = outer->steps.row};
  scan.rows_out = scan.effort = scan.most_rows = scan.rows;
  for (int i = 0; i < outer->steps.count && !outer->steps.items[i].first; i++) {
    struct step step = outer->steps.items[i];
    if (step.condition->searches)
      continue;
    ARENA_PUSH(planner->arena, scan.steps.items, scan.steps.count, step);
    scan.rows_out *= step.condition->chance;
  }
  return scan;
}

/* The share of the inner rows that are asked for. */
static double share_asked(struct planner *planner, const struct pipeline *outer,
                          const struct pipeline *inner, const struct join_key *key) {
  double share = outer->rows_out / fmax(outer->rows, 1);
  double by_count = outer->rows_out / fmax(inner->rows, 1);
  return share <= FEW_KEYS || by_count > FEW_KEYS
             ? share
             : by_count * join_key_repeats(planner, key, inner->rows);
}

static bool have_same_slots(const struct join_key *a, const struct join_key *b) {
  return a->column && a->column == b->column && a->first_value == b->first_value &&
         a->size == b->size;
}

static struct reduction *reduce(struct planner *planner, const struct pipeline *outer,
                                const struct pipeline *inner, struct join_key key) {
  struct join_key reversed = {.probe = key.build, .build = key.probe, .size = key.size};
  if (outer->rows > inner->rows || !join_key_is_dense(&reversed, inner->rows))
    return NULL;
  struct lookup lookup = {first_filters(planner, outer), &reversed, .key_count = 1};
  double share = share_asked(planner, &lookup.build, inner, &key);
  if (share > FEW_KEYS)
    return NULL;
  join_table_create(planner, &lookup, false);
  struct reduction *reduction = ARENA_NEW(planner->arena, struct reduction);
  *reduction = (struct reduction){key, lookup.table->bits, share};
  return reduction;
}

/* While columns have substitutes, the outer side is not read from the scanned row. */
struct node *reduction_filter(struct planner *planner, const struct pipeline *inner,
                              struct join_key key, uint64_t outer_inputs) {
  struct input *outer = NULL;
  for (int i = 0; i < planner->scope_count && planner->substitution_count == 0; i++)
    outer = planner->scope[i]->bit == outer_inputs ? planner->scope[i] : outer;
  if (!outer || !outer->kept)
    return planner->one;
  if (!outer->reduction || !have_same_slots(&outer->reduction->key, &key))
    outer->reduction = reduce(planner, outer->kept, inner, key);
  if (!outer->reduction)
    return planner->one;
  struct node *is_asked = node_bit(planner->nodes, outer->reduction->bits, key.build);
  is_asked->chance = fmax(outer->reduction->share, 1e-9);
  return is_asked;
}
