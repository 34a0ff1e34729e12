/* The rows of kernels/lib/operations.cl, each over a vector. */
#include "interpreter/machine_state.h"
#include "stats/kernel_library.h"

enum {
  EXACT_BITS = 50
};

#define EACH_ROW for (int i = 0; i < count; i++)

#define min(a, b) ((a) < (b) ? (a) : (b))
#define sum_report(doubt) report_doubt(&machine->launch->header->full_group_table, doubt)

/* The first three are read beforehand, so that a choice between them needs no branch. */
#define I(n) ((n) < 3 ? integers[(n) % 3] : in[n][i].integer)
#define R(n) ((n) < 3 ? reals[(n) % 3] : in[n][i].real)
#define K(n) numbers[n]
#define A(n) addresses[n]

#define LOOP(result, expression, second)                                                           \
  _Pragma("GCC ivdep") EACH_ROW {                                                                  \
    const int64_t integers[] = {in[0][i].integer, in[1][second].integer, in[2][i].integer};        \
    const double reals[] = {in[0][i].real, in[1][second].real, in[2][i].real};                     \
    (void)integers, (void)reals;                                                                   \
    out[i].result = (expression);                                                                  \
  }

/* Operators, which come first in the table, are quick enough to gain by one input fewer. */
#define HAS_UNIFORM_LOOP(opcode) ((opcode) >= OPCODE_add_int && (opcode) <= OPCODE_less)

#define DEFINE(name, result, expression)                                                           \
  static VECTORISED OPERATION(compute_##name) {                                                    \
    union word *restrict out = OUTPUT;                                                             \
    const union word *in[MOST_INPUTS];                                                             \
    _Pragma("GCC unroll 11") for (int n = 0; n < MOST_INPUTS; n++) in[n] =                         \
        INPUT(n < at->in_count ? n : 0);                                                           \
    const int64_t numbers[] = {0, in[1]->integer, in[2]->integer, in[3]->integer};                 \
    const void *const addresses[] = {in[0]->address, NULL, in[2]->address};                        \
    (void)numbers, (void)addresses;                                                                \
    if (HAS_UNIFORM_LOOP(OPCODE_##name) && at->uniform)                                            \
      LOOP(result, expression, 0)                                                                  \
    else                                                                                           \
      LOOP(result, expression, i)                                                                  \
    return count;                                                                                  \
  }

OPERATIONS(DEFINE)

#define FUNCTION(name, result, expression) compute_##name,

/* Where all rows have one divisor, its reciprocal gives each quotient to within one. */
static VECTORISED OPERATION(divide_uniformly) {
  union word *restrict out = OUTPUT;
  const union word *restrict in = INPUT(0);
  int64_t divisor = INPUT(1)->integer, is_modulo = at->opcode == OPCODE_modulo;
  uint64_t sizes = 0;
  EACH_ROW sizes |= in[i].bits ^ (uint64_t)(in[i].integer >> 63);
  if (divisor <= 0 || (sizes | (uint64_t)divisor) >> EXACT_BITS)
    return (is_modulo ? compute_modulo : compute_divide)(machine, at, count);
  double reciprocal = 1 / (double)divisor;
  EACH_ROW {
    int64_t sign = in[i].integer >> 63, size = (in[i].integer ^ sign) - sign;
    int64_t quotient = (int64_t)((double)size * reciprocal), rest = size - quotient * divisor;
    int64_t error = (rest >= divisor) - (rest < 0);
    out[i].integer = ((is_modulo ? rest - error * divisor : quotient + error) ^ sign) - sign;
  }
  return count;
}

operation *operation_function(const struct instruction *at) {
  static operation *const functions[] = {OPERATIONS(FUNCTION)};
  bool divides = at->opcode == OPCODE_divide || at->opcode == OPCODE_modulo;
  return divides && at->uniform ? divide_uniformly : functions[at->opcode];
}

#define LOAD_AS(type, place)                                                                       \
  EACH_ROW out[i].bits = ((const type *)items)[first + (place)];                                   \
  return count

#define LOAD(place)                                                                                \
  union word *restrict out = OUTPUT;                                                               \
  const void *restrict items = machine_array(machine, at->node->array);                            \
  int64_t first = machine->first;                                                                  \
  switch (at->node->array->width) {                                                                \
  case 1:                                                                                          \
    LOAD_AS(uint8_t, place);                                                                       \
  case 2:                                                                                          \
    LOAD_AS(uint16_t, place);                                                                      \
  case 4:                                                                                          \
    LOAD_AS(uint32_t, place);                                                                      \
  default:                                                                                         \
    LOAD_AS(uint64_t, place);                                                                      \
  }

VECTORISED_OPERATION(run_load_scanned){LOAD(i)}

OPERATION(run_load_mapped) {
  const union word *restrict rows = INPUT(0);
  LOAD(rows[i].integer)
}

OPERATION(run_find) {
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
