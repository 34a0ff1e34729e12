/* What each node computes: the one table of the generator and of both interpreters. It is C as
 * well.
 *
 * A row has a name, the kind of its result, and an expression of its inputs. I(n) is an integer and
 * R(n) a real. A(n) is an array's address and K(n) an integer, each the same for all rows. An
 * interpreter holds every integer in 64 bits, and a generated kernel in its node's own type. */

#define MOST_INPUTS 11

/* A function of kernels/lib/, under its own name. */
#define SAME(X, name, result, inputs) X(name, result, name inputs)

#define INTEGER_OPERATIONS(X)                                                                      \
  X(load_1, integer, ((__global const uchar *)A(0))[I(1)])                                         \
  X(load_2, integer, ((__global const ushort *)A(0))[I(1)])                                        \
  X(load_4, integer, ((__global const uint *)A(0))[I(1)])                                          \
  X(load_8, integer, ((__global const long *)A(0))[I(1)])                                          \
  SAME(X, packed_code, integer, (A(0), I(1), K(2)))                                                \
  X(cell_word, integer, cell_word(A(0), I(1), K(2), K(3)))                                         \
  X(cell_key, integer, cell_key(A(0), I(1), K(2), K(3)))                                           \
  SAME(X, bit_at, integer, (A(0), I(1)))                                                           \
  X(move, integer, I(0))                                                                           \
  X(add_int, integer, (int)((uint)I(0) + (uint)I(1)))                                              \
  X(add_long, integer, (ulong)I(0) + (ulong)I(1))                                                  \
  X(subtract_int, integer, (int)((uint)I(0) - (uint)I(1)))                                         \
  X(subtract_long, integer, (ulong)I(0) - (ulong)I(1))                                             \
  X(multiply_int, integer, (int)((uint)I(0) * (uint)I(1)))                                         \
  X(multiply_long, integer, (ulong)I(0) * (ulong)I(1))                                             \
  X(divide, integer, I(0) / I(1))                                                                  \
  X(modulo, integer, I(0) % I(1))                                                                  \
  X(both, integer, I(0) & I(1))                                                                    \
  X(either, integer, I(0) | I(1))                                                                  \
  X(differing, integer, I(0) ^ I(1))                                                               \
  X(move_left, integer, (ulong)I(0) << (I(1) & 63))                                                \
  X(move_right_int, integer, I(0) >> (I(1) & 31))                                                  \
  X(move_right_long, integer, (long)I(0) >> (I(1) & 63))                                           \
  X(lesser_int, integer, (int)min((uint)I(0), (uint)I(1)))                                         \
  X(lesser_long, integer, min((ulong)I(0), (ulong)I(1)))                                           \
  X(greater_long, integer, (ulong)I(0) > (ulong)I(1) ? I(0) : I(1))                                \
  X(equal, integer, I(0) == I(1))                                                                  \
  X(less, integer, I(0) < I(1))                                                                    \
  X(is_zero, integer, !I(0))                                                                       \
  X(choose, integer, I(0) ? I(1) : I(2))                                                           \
  X(in_range_1, integer, (uchar)((uchar)I(0) - (uchar)K(1)) < (uchar)K(2))                         \
  X(in_range_2, integer, (ushort)((ushort)I(0) - (ushort)K(1)) < (ushort)K(2))                     \
  X(in_range_4, integer, (uint)I(0) - (uint)K(1) < (uint)K(2))                                     \
  X(in_range_8, integer, (ulong)I(0) - (ulong)K(1) < (ulong)K(2))                                  \
  SAME(X, key_has_row, integer, (I(0), I(1)))                                                      \
  SAME(X, key_row, integer, (I(0), I(1)))                                                          \
  SAME(X, hash_word, integer, (I(0), I(1)))                                                        \
  SAME(X, add_overflows, integer, (I(0), I(1)))                                                    \
  SAME(X, subtract_overflows, integer, (I(0), I(1)))                                               \
  SAME(X, multiply_overflows, integer, (I(0), I(1)))                                               \
  SAME(X, shift_left, integer, (I(0), I(1)))                                                       \
  SAME(X, shift_right, integer, (I(0), I(1)))                                                      \
  SAME(X, list_contains, integer, (A(0), I(1), I(2)))                                              \
  SAME(X, text_is_null, integer, (A(0), I(1)))                                                     \
  SAME(X, text_address, integer, (A(0), I(1), I(2)))                                               \
  SAME(X, text_compare, integer, (I(0), I(1), I(2), I(3), I(4), I(5)))                             \
  SAME(X, text_prefix, integer, (I(0), I(1), I(2)))                                                \
  SAME(X, text_key, integer, (I(0), I(1), I(2)))                                                   \
  SAME(X, text_length, integer, (I(0), I(1)))                                                      \
  SAME(X, text_substring, integer, (I(0), I(1), I(2), I(3)))                                       \
  SAME(X, text_find, integer, (I(0), I(1), I(2), I(3), I(4), I(5)))                                \
  SAME(X, text_trim, integer, (I(0), I(1), I(2), I(3), I(4), I(5)))                                \
  SAME(X, text_integer, integer, (I(0), I(1)))                                                     \
  SAME(X, text_matches, integer, (A(0), I(1), I(2), I(3)))

/* These work on reals, or lie in files that do. */
#define REAL_OPERATIONS(X)                                                                         \
  X(to_real, real, real_from_integer(I(0)))                                                        \
  X(add_real, real, real_add(R(0), R(1)))                                                          \
  X(subtract_real, real, real_subtract(R(0), R(1)))                                                \
  X(multiply_real, real, real_multiply(R(0), R(1)))                                                \
  X(divide_real, real, real_divide(R(0), R(1)))                                                    \
  X(equal_real, integer, real_equal(R(0), R(1)))                                                   \
  X(less_real, integer, real_less(R(0), R(1)))                                                     \
  X(choose_real, real, I(0) ? R(1) : R(2))                                                         \
  X(as_long, integer, real_bits(R(0)))                                                             \
  X(as_double, real, real_of_bits(I(0)))                                                           \
  X(ceil, real, real_ceil(R(0)))                                                                   \
  X(floor, real, real_floor(R(0)))                                                                 \
  X(trunc, real, real_trunc(R(0)))                                                                 \
  X(sqrt, real, real_sqrt(R(0)))                                                                   \
  X(fmin, real, real_min(R(0), R(1)))                                                              \
  X(fmax, real, real_max(R(0), R(1)))                                                              \
  X(clamp, real, real_min(real_max(R(0), R(1)), R(2)))                                             \
  X(isinf, integer, real_equal(real_size(R(0)), REAL_INFINITY))                                    \
  X(isnan, integer, !real_equal(R(0), R(0)))                                                       \
  SAME(X, real_from_code, real, (I(0)))                                                            \
  SAME(X, real_order, integer, (R(0)))                                                             \
  SAME(X, real_from_order, real, (I(0)))                                                           \
  SAME(X, real_to_integer, integer, (R(0)))                                                        \
  SAME(X, real_is_whole, integer, (R(0)))                                                          \
  SAME(X, real_abs, real, (R(0)))                                                                  \
  SAME(X, compare_integer_real, integer, (I(0), R(1)))                                             \
  SAME(X, real_exponent, integer, (R(0)))                                                          \
  SAME(X, real_scale, real, (R(0), I(1)))                                                          \
  SAME(X, sum_is_decimal, integer, (R(0)))                                                         \
  SAME(X, sum_digits, integer, (R(0)))                                                             \
  SAME(X, sum_quotient, real, (I(0), I(1), I(2), R(3)))                                            \
  SAME(X, sum_cancels, integer, (R(0), R(1)))                                                      \
  SAME(X, sum_bin, integer, (R(0)))                                                                \
  SAME(X, sum_limb, integer, (R(0), I(1)))                                                         \
  SAME(X, sum_of_limbs, real, (I(0), I(1), I(2), I(3), I(4), I(5), I(6), I(7), I(8), I(9), I(10))) \
  SAME(X, sum_of_bins, real, (A(0), I(1), I(2), I(3), I(4), I(5), I(6)))                           \
  SAME(X, sum_with_infinities, real, (R(0), I(1), I(2)))                                           \
  SAME(X, sum_report, integer, (I(0)))                                                             \
  SAME(X, statistic_hash, integer, (I(0)))                                                         \
  SAME(X, statistic_register, integer, (I(0)))                                                     \
  SAME(X, statistic_rank, integer, (I(0)))                                                         \
  SAME(X, statistic_weight, integer, (I(0)))                                                       \
  SAME(X, statistic_lead, integer, (I(0), I(1)))                                                   \
  SAME(X, statistic_append, integer, (I(0), I(1), I(2)))                                           \
  SAME(X, statistic_is_below, integer, (I(0), I(1)))                                               \
  SAME(X, statistic_real_key, integer, (R(0)))                                                     \
  SAME(X, statistic_estimate, integer, (R(0), I(1)))                                               \
  SAME(X, statistic_slot, integer, (R(0), R(1), R(2), I(3)))                                       \
  SAME(X, statistic_place, integer, (R(0), I(1)))                                                  \
  SAME(X, statistic_between, real, (R(0), I(1), R(2), R(3)))                                       \
  SAME(X, statistic_reach, real, (R(0), R(1)))                                                     \
  SAME(X, statistic_fraction, real, (R(0), R(1), R(2)))                                            \
  SAME(X, statistic_deviation, real, (I(0), R(1), R(2), R(3)))

#define OPERATIONS(X) INTEGER_OPERATIONS(X) REAL_OPERATIONS(X)
#define OPCODE(name, result, expression) OPCODE_##name,

enum opcode {
  OPERATIONS(OPCODE) OPERATION_COUNT,

  /* The rest steer a GPU's interpreter; see kernels/interpreter/machine.cl. */
  OPCODE_JUMP = OPERATION_COUNT,
  OPCODE_FILTER,
  OPCODE_LOOP,
  OPCODE_LEFT_FILTER,
  OPCODE_KEY,
  OPCODE_FIND,
  OPCODE_OPEN_SINK,
  OPCODE_ADD_TO_SINK,
  OPCODE_END
};
