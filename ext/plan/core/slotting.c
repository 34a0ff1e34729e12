#include "plan/core/slotting.h"

bool node_is_scanned_code(const struct node *node, const struct node *row) {
  return node->op == OP_LOAD && node->operands[0] == row && node->array->kind == ARRAY_COLUMN &&
         !node->array->real;
}

const struct node *slotted_code(const struct node *slot, const struct node *row,
                                struct slotting *slots) {
  const struct node *choice = slot;
  slot = choice->op == OP_SELECT ? choice->operands[2] : choice;
  if (slot->op != OP_CLAMP || slot->operands[0]->op != OP_ADD)
    return NULL;
  const struct node *code = slot->operands[0]->operands[0], *none = slot->operands[1];
  const struct node *offset = slot->operands[0]->operands[1];
  if (!node_is_scanned_code(code, row) || !node_is_fixed(offset) || !node_is_fixed(none))
    return NULL;
  const struct node *null = choice->operands[0];
  bool skips_null = choice != slot && null->op == OP_EQUAL && null->operands[0] == code &&
                    node_is(null->operands[1], 0) && node_is_fixed(choice->operands[1]) &&
                    choice->operands[1]->low == none->low;
  if (choice != slot ? !skips_null : code->array->layout->nullable || code->array->layout->whole)
    return NULL;
  __int128 low = offset->low < 0 ? -(__int128)offset->low : 1;
  __int128 end = (__int128)none->low - offset->low;
  if (low >= end || end > INT32_MAX || none->low > INT32_MAX)
    return NULL;
  *slots = (struct slotting){(uint32_t)low, (uint32_t)(end - low), (uint32_t)(low + offset->low)};
  return code;
}
