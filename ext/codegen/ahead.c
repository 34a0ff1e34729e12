#include "codegen/ahead.h"

enum {
  MOST_CALLS = 8 /* each takes room on the stack */
};

struct search {
  struct arena *arena;
  bool *seen; /* by node */
  struct calls_ahead calls;
};

static void find_calls(struct search *search, const struct node *node) {
  if (search->seen[node->number] || node->steps || node->op == OP_EITHER)
    return;
  search->seen[node->number] = true;
  if (node_is_users_function(node) && !node->searches && search->calls.count < MOST_CALLS) {
    ARENA_PUSH(search->arena, search->calls.items, search->calls.count, node);
    return;
  }
  for (int i = 0; i < node->operand_count; i++)
    find_calls(search, node->operands[i]);
}

/* Only then does each row that the filters leave reach the sink, once. */
static bool groups_its_rows(const struct pipeline *pipeline) {
  for (int i = 0; i < pipeline->steps.count; i++)
    if (pipeline->steps.items[i].first)
      return false;
  return pipeline->input && pipeline->sink == SINK_GROUP_TABLE;
}

struct calls_ahead ahead_write(struct emitter *emitter, const struct plan *plan,
                               const struct pipeline *pipeline) {
  struct search search = {
      emitter->arena, .seen = arena_array(emitter->arena, (size_t)plan->node_count, sizeof(bool))};
  const struct group_table *table = groups_its_rows(pipeline) ? pipeline->group_table : NULL;
  for (int i = 0; table && i < table->key_count + table->accumulator_count; i++)
    find_calls(&search, i < table->key_count ? table->keys[i]
                                             : table->accumulators[i - table->key_count].value);
  text_append(emitter->defines, "#define AHEAD(X)");
  for (int i = 0; i < search.calls.count; i++) {
    const char *type = emit_type(search.calls.items[i]);
    text_format(emitter->defines, " X(%s, ahead%d)", type, i);
    emit_open(emitter, "INLINE %s ahead%d(const struct query *q, const int row)", type, i);
    emit_line(emitter, "return %s;", emit_node(emitter, search.calls.items[i]));
    emit_close(emitter, 0);
  }
  text_append(emitter->defines, "\n");
  return search.calls;
}
