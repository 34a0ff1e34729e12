/* The operations of plan/core/node.h, each over a vector. Every integer is held in 64 bits. */
#include "interpreter/machine_state.h"
#include "stats/kernel_library.h"

#define EACH_ROW for (int i = 0; i < count; i++)

#define UNARY(name, from, to, expression)                                                          \
  VECTORISED_OPERATION(name) {                                                                     \
    union word *restrict out = OUTPUT;                                                             \
    const union word *restrict in = INPUT(0);                                                      \
    EACH_ROW {                                                                                     \
      __auto_type a = in[i].from;                                                                  \
      out[i].to = (expression);                                                                    \
    }                                                                                              \
    return count;                                                                                  \
  }

#define BINARY_LOOP(from, to, expression, second)                                                  \
  EACH_ROW {                                                                                       \
    __auto_type a = left[i].from;                                                                  \
    __auto_type b = right[second].from;                                                            \
    out[i].to = (expression);                                                                      \
  }

#define BINARY(name, from, to, expression)                                                         \
  static VECTORISED OPERATION(name) {                                                              \
    union word *restrict out = OUTPUT;                                                             \
    const union word *restrict left = INPUT(0), *restrict right = INPUT(1);                        \
    if (at->uniform)                                                                               \
      BINARY_LOOP(from, to, expression, 0)                                                         \
    else                                                                                           \
      BINARY_LOOP(from, to, expression, i)                                                         \
    return count;                                                                                  \
  }

/* Sums, differences and products wrap at their own width. */
#define ARITHMETIC(name, symbol)                                                                   \
  BINARY(name##_int, bits, integer, (int32_t)((uint32_t)a symbol(uint32_t) b))                     \
  BINARY(name##_long, bits, bits, a symbol b)                                                      \
  BINARY(name##_real, real, real, a symbol b)

/* clang-format off */
UNARY(run_to_real, integer, real, (double)a)
UNARY(run_to_integer, real, integer, real_to_integer(a))
UNARY(run_not, bits, bits, !a)
ARITHMETIC(add, +)
ARITHMETIC(subtract, -)
ARITHMETIC(multiply, *)
BINARY(divide, integer, integer, a / b)
BINARY(divide_real, real, real, a / b)
BINARY(modulo, integer, integer, a % b)
BINARY(both, bits, bits, a & b)
BINARY(either, bits, bits, a | b)
BINARY(differing, bits, bits, a ^ b)
BINARY(move_left, bits, bits, a << (b & 63))
BINARY(move_right, integer, integer, a >> (b & 63))
BINARY(lesser, bits, bits, a < b ? a : b)
BINARY(equal, bits, bits, a == b)
BINARY(equal_real, real, bits, a == b)
BINARY(less, integer, bits, a < b)
BINARY(less_real, real, bits, a < b)
/* clang-format on */

static VECTORISED OPERATION(choose) {
  union word *restrict out = OUTPUT;
  const union word *restrict test = INPUT(0), *restrict yes = INPUT(1), *restrict no = INPUT(2);
  EACH_ROW {
    uint64_t a = yes[i].bits, b = no[i].bits;
    out[i].bits = test[i].bits ? a : b;
  }
  return count;
}

static VECTORISED OPERATION(in_range) {
  union word *restrict out = OUTPUT;
  const union word *restrict code = INPUT(0), *restrict first = INPUT(1), *restrict span = INPUT(2);
  uint64_t mask = UINT64_MAX >> (64 - 8 * at->node->bits);
  EACH_ROW out[i].bits = ((code[i].bits - first[i].bits) & mask) < (span[i].bits & mask);
  return count;
}

#define LOAD_AS(type, index)                                                                       \
  EACH_ROW out[i].bits = ((const type *)items)[index];                                             \
  return count

#define LOAD(index)                                                                                \
  union word *restrict out = OUTPUT;                                                               \
  const void *restrict items = machine_array(machine, at->node->array);                            \
  switch (at->node->array->width) {                                                                \
  case 1:                                                                                          \
    LOAD_AS(uint8_t, index);                                                                       \
  case 2:                                                                                          \
    LOAD_AS(uint16_t, index);                                                                      \
  case 4:                                                                                          \
    LOAD_AS(uint32_t, index);                                                                      \
  default:                                                                                         \
    LOAD_AS(uint64_t, index);                                                                      \
  }

VECTORISED_OPERATION(run_load_scanned) {
  int64_t first = machine->first;
  LOAD(first + i)
}

static OPERATION(load) {
  const union word *restrict in = INPUT(0);
  LOAD(in[i].integer)
}

static VECTORISED OPERATION(load_bit) {
  union word *restrict out = OUTPUT;
  const union word *restrict in = INPUT(0);
  const uint *bits = machine_array(machine, at->node->array);
  EACH_ROW out[i].integer = bit_at(bits, (uint)in[i].bits);
  return count;
}

/* An empty cell's key would be -1, outside the range that the node promises. */
static OPERATION(load_cell_word) {
  const struct group_table *table = at->node->group_table;
  bool is_key = at->node->op == OP_KEY;
  union word *restrict out = OUTPUT;
  const union word *restrict cell = INPUT(0);
  const uint64_t *words = machine_array(machine, table->cells);
  words += at->node->bits + (is_key ? 0 : group_table_key_words(table));
  size_t stride = (size_t)group_table_cell_words(table);
  EACH_ROW {
    uint64_t word = words[cell[i].bits * stride];
    out[i].bits = word - (is_key && word);
  }
  return count;
}

static OPERATION(find_cell) {
  const struct group_table *table = at->node->group_table;
  const ulong *cells = machine_array(machine, table->cells);
  union word *out = OUTPUT;
  ulong *key = machine->key;
  EACH_ROW {
    for (int word = 0; word < at->in_count; word++)
      key[word] = INPUT(word)[i].bits;
    out[i].integer = cell_find(cells, (int)table->capacity->bits, group_table_cell_words(table),
                               key, at->in_count);
  }
  return count;
}

operation *operation_of(const struct node *node) {
  /* For an int, a long and a double. A missing one is as the first. */
  static operation *const operations[][3] = {
      [OP_LOAD] = {load},
      [OP_BIT] = {load_bit},
      [OP_WORD] = {load_cell_word},
      [OP_KEY] = {load_cell_word},
      [OP_FIND] = {find_cell},
      [OP_ADD] = {add_int, add_long, add_real},
      [OP_SUBTRACT] = {subtract_int, subtract_long, subtract_real},
      [OP_MULTIPLY] = {multiply_int, multiply_long, multiply_real},
      [OP_DIVIDE] = {divide, NULL, divide_real},
      [OP_REMAINDER] = {modulo},
      [OP_BIT_AND] = {both},
      [OP_BIT_OR] = {either},
      [OP_BIT_XOR] = {differing},
      [OP_SHIFT_LEFT] = {move_left},
      [OP_SHIFT_RIGHT] = {move_right},
      [OP_CLAMP] = {lesser},
      [OP_EQUAL] = {equal, NULL, equal_real},
      [OP_LESS] = {less, NULL, less_real},
      [OP_NOT] = {run_not},
      [OP_AND] = {both},
      [OP_OR] = {either},
      [OP_EITHER] = {either},
      [OP_SELECT] = {choose},
      [OP_IN_RANGE] = {in_range}};
  bool compares = node->op == OP_EQUAL || node->op == OP_LESS;
  operation *special = operations[node->op][compares ? node->operands[0]->type : node->type];
  return special ? special : operations[node->op][0];
}
