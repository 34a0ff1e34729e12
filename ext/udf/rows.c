#include "udf/rows.h"

#include "kernels.h"
#include "plan/scalar/scalar.h"
#include "udf/fused_call.h"

#include <math.h>

enum {
  USUAL_TEXT_BYTES = 16 << 20
};

/* A made-up call that gives one word. */
struct conversion {
  struct expr call;
  struct expr *value;
  const struct user_parameter *parameter;
  struct user_rows *rows;
};

void user_rows_make_room(struct user_rows *rows, size_t text_bytes) {
  rows->text_room->bits = text_bytes;
  rows->notes->count = (sizeof(struct row_notes) + text_bytes) / sizeof(uint64_t) + 1;
}

static struct node *helper_call(struct planner *planner, const char *name, struct node **operands) {
  struct node model = {.op = OP_CALL,
                       .name = name,
                       .source = kernel_udf_rows,
                       .low = INT64_MIN,
                       .high = INT64_MAX,
                       .operands = operands};
  while (operands[model.operand_count])
    model.operand_count++;
  return node_intern(planner->nodes, model);
}

static struct node *notes_of(struct planner *planner, struct user_rows *rows) {
  if (!rows->notes)
    rows->notes = planner_array(
        planner, (struct array){.kind = ARRAY_SCRATCH,
                                .width = sizeof(uint64_t),
                                .count = sizeof(struct row_notes) / sizeof(uint64_t)});
  return node_target(planner->nodes, rows->notes);
}

static struct node *text_word(struct planner *planner, struct user_rows *rows,
                              struct node *const *text) {
  const struct device_traits *device = planner->request.device;
  struct node *notes = notes_of(planner, rows);
  if (!rows->text_room) {
    rows->text_room = node_mutable_argument(planner->nodes, 0, INT64_MAX);
    user_rows_make_room(rows, (size_t)fmin(USUAL_TEXT_BYTES, (double)device->memory_limit / 16));
  }
  return helper_call(planner, "user_text_word",
                     OPERANDS(notes, rows->text_room, text[0], text[1], text[2]));
}

static struct node *real_word(struct planner *planner, const struct number_type *type,
                              struct node *real, struct node *null) {
  struct nodes *nodes = planner->nodes;
  real = node_select(nodes, null, node_real_constant(nodes, NAN), real);
  return type->width == sizeof(float)
             ? helper_call(planner, "user_float_word", OPERANDS(real))
             : node_call(nodes, "as_long", INT64_MIN, INT64_MAX, OPERANDS(real));
}

static const struct term *convert(struct planner *planner, const struct expr *call) {
  const struct conversion *conversion = (const struct conversion *)call;
  const struct number_type *type = conversion->parameter->type;
  struct user_arguments value = {.null = planner->zero};
  user_arguments_add(planner, &value, conversion->parameter,
                     scalar_term(planner, conversion->value));
  struct node *word = value.items[0];
  if (conversion->parameter->binding == BINDING_TEXT) {
    word = text_word(planner, conversion->rows, value.items);
  } else if (type->real) {
    word = real_word(planner, type, word, value.null);
  } else {
    if (type->high == 1)
      word = node_not(planner->nodes, node_is_zero(planner->nodes, word));
    if (!node_is(value.null, 0))
      word = helper_call(planner, "user_not_null",
                         OPERANDS(notes_of(planner, conversion->rows), value.null, word));
  }
  return term_integer(planner, word, planner->zero, word->low, word->high);
}

struct user_rows *user_rows_create(struct arena *arena, const struct block *source,
                                   struct expr *const *values,
                                   const struct user_parameter *const *parameters, int count) {
  struct user_rows *rows = ARENA_NEW(arena, struct user_rows);
  rows->block = (struct block){.relations = source->relations,
                               .relation_count = source->relation_count,
                               .where = source->where,
                               .where_count = source->where_count};
  for (int i = 0; i < count; i++) {
    struct conversion *conversion = ARENA_NEW(arena, struct conversion);
    *conversion = (struct conversion){{.kind = EXPR_FUNCTION,
                                       .text = parameters[i]->name,
                                       .arguments = &conversion->value,
                                       .argument_count = 1,
                                       .plan = convert},
                                      values[i],
                                      parameters[i],
                                      rows};
    ARENA_PUSH(arena, rows->block.outputs, rows->block.output_count, &conversion->call);
  }
  return rows;
}
