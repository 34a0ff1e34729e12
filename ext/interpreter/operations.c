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

/* A divisor's reciprocal gives the quotient or one more. Adding a large power of two converts
 * between small integers and reals, which few processors can otherwise do side by side. */
static ALWAYS_INLINE void divide_by(union word *restrict out, const union word *restrict in,
                                    int count, int64_t divisor, bool is_modulo, bool has_signs) {
  const union word whole = {.real = 0x1p52}, signed_whole = {.real = 0x1.8p52};
  const double by = (double)divisor, reciprocal = 1 / by;
  EACH_ROW {
    uint64_t sign = has_signs ? 0 - (in[i].bits >> 63) : 0;
    double size = (union word){.bits = ((in[i].bits ^ sign) - sign) | whole.bits}.real - whole.real;
    union word quotient = {.real = size * reciprocal + whole.real};
    union word rest = {.real = size - (quotient.real - whole.real) * by + signed_whole.real};
    uint64_t left = rest.bits - signed_whole.bits, over = 0 - (left >> 63);
    uint64_t result =
        is_modulo ? left + (over & (uint64_t)divisor) : quotient.bits - whole.bits + over;
    out[i].bits = (result ^ sign) - sign;
  }
}

/* Where all rows have one divisor. */
static VECTORISED OPERATION(divide_uniformly) {
  const union word *in = INPUT(0);
  int64_t divisor = INPUT(1)->integer;
  bool is_modulo = at->opcode == OPCODE_modulo;
  uint64_t sizes = 0;
  EACH_ROW sizes |= in[i].bits;
  bool has_signs = sizes >> 63;
  if (has_signs) {
    sizes = 0;
    EACH_ROW sizes |= in[i].bits ^ (0 - (in[i].bits >> 63));
  }
  if (divisor <= 0 || (sizes | (uint64_t)divisor) >> EXACT_BITS)
    return (is_modulo ? compute_modulo : compute_divide)(machine, at, count);
  if (has_signs && is_modulo)
    divide_by(OUTPUT, in, count, divisor, true, true);
  else if (has_signs)
    divide_by(OUTPUT, in, count, divisor, false, true);
  else if (is_modulo)
    divide_by(OUTPUT, in, count, divisor, true, false);
  else
    divide_by(OUTPUT, in, count, divisor, false, false);
  return count;
}

static VECTORISED OPERATION(to_real_if_small) {
  const union word *restrict in = INPUT(0), zero = {.real = 0x1.8p52};
  union word *restrict out = OUTPUT;
  uint64_t sizes = 0;
  EACH_ROW sizes |= in[i].bits + ((uint64_t)1 << EXACT_BITS);
  if (sizes >> (EXACT_BITS + 1))
    return compute_to_real(machine, at, count);
  EACH_ROW out[i].real = (union word){.bits = in[i].bits + zero.bits}.real - zero.real;
  return count;
}

/* The planner has proved that a narrow result does not wrap, and narrowing it would take longer. */
static enum opcode widened(enum opcode opcode) {
  return opcode == OPCODE_add_int        ? OPCODE_add_long
         : opcode == OPCODE_subtract_int ? OPCODE_subtract_long
         : opcode == OPCODE_multiply_int ? OPCODE_multiply_long
         : opcode == OPCODE_lesser_int   ? OPCODE_lesser_long
                                         : opcode;
}

operation *operation_function(const struct instruction *at) {
  static operation *const functions[] = {OPERATIONS(FUNCTION)};
  bool divides = at->opcode == OPCODE_divide || at->opcode == OPCODE_modulo;
  if (at->opcode == OPCODE_text_matches)
    return run_text_matches;
  if (at->opcode == OPCODE_to_real)
    return to_real_if_small;
  return divides && at->uniform ? divide_uniformly : functions[widened(at->opcode)];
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
