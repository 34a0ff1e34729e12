/* NAME_state(): a user's aggregate, stopped short of its final(). The result is a blob of the
 * definition's `state_words`, which NAME_merge() combines with those from other databases. */
#include "udf/fused_aggregate.h"

#include <string.h>

enum {
  MOST_STATE_BYTES = 512 /* each word repeats the group's last merges */
};

/* Beside each function of the glue that gives a result is one that gives a word of the state. */
static struct node *word_of(struct planner *planner, const struct node *result, const char *name,
                            int number) {
  struct node word = {.op = OP_CALL,
                      .type = MACHINE_INT,
                      .name = name,
                      .source = result->source,
                      .low = INT64_MIN,
                      .high = INT64_MAX,
                      .cost = result->cost,
                      .scattered = true};
  ARENA_PUSH(planner->arena, word.operands, word.operand_count,
             node_constant(planner->nodes, number));
  for (int i = 0; i < result->operand_count; i++)
    ARENA_PUSH(planner->arena, word.operands, word.operand_count, result->operands[i]);
  return node_intern(planner->nodes, word);
}

struct node **user_state_words(struct group_by *group_by, const struct user_function *function,
                               const struct expr *call) {
  const struct definition *definition = definition_of(function);
  struct planner *planner = group_by->planner;
  if (call->distinct)
    DECLINE(planner, "%s() has no kernel for DISTINCT", call->text);
  if ((definition->function.state_words - 1) * sizeof(uint64_t) > MOST_STATE_BYTES)
    DECLINE(planner, "the state of %s() is larger than %d bytes", definition->function.name,
            MOST_STATE_BYTES);
  const struct node *result = user_aggregate_result(group_by, definition, call, NULL);
  const char *name = arena_printf(planner->arena, "%s_word", result->name);
  struct node **words = NULL;
  for (int count = 0; count < definition->function.state_words;) {
    struct node *word = word_of(planner, result, name, count);
    ARENA_PUSH(planner->arena, words, count, word);
  }
  return words;
}
