#include "udf/fused_state.h"

#include "udf/fused_aggregate.h"

#include <string.h>

enum {
  MOST_STATE_BYTES = 512 /* each word repeats the group's last merges */
};

const struct definition *user_state_definition(const struct connection *connection,
                                               const struct expr *call) {
  if (call->kind != EXPR_AGGREGATE || !connection->definitions)
    return NULL;
  for (const struct definition *each = connection->definitions->latest; each; each = each->next) {
    size_t length = strlen(each->name);
    if (sqlite3_strnicmp(call->text, each->name, (int)length) == 0 &&
        sqlite3_stricmp(call->text + length, STATE_SUFFIX) == 0)
      return each->kind == DEFINITION_AGGREGATE && each->argument_count == call->argument_count
                 ? each
                 : NULL;
  }
  return NULL;
}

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

struct node **user_state_words(struct group_by *group_by, const struct definition *definition,
                               const struct expr *call) {
  struct planner *planner = group_by->planner;
  if (call->distinct)
    DECLINE(planner, "%s() has no kernel for DISTINCT", call->text);
  if ((definition->state_words - 1) * sizeof(uint64_t) > MOST_STATE_BYTES)
    DECLINE(planner, "the state of %s() is larger than %d bytes", definition->name,
            MOST_STATE_BYTES);
  const struct node *result = user_aggregate_result(group_by, definition, call, NULL);
  const char *name = arena_printf(planner->arena, "%s_word", result->name);
  struct node **words = NULL;
  for (int count = 0; count < definition->state_words;) {
    struct node *word = word_of(planner, result, name, count);
    ARENA_PUSH(planner->arena, words, count, word);
  }
  return words;
}
