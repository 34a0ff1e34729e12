/* count(), sum(), total() and avg() over frames. It follows frame.cl. */

/* As in enum sheet_function, from FUNCTION_COUNT. */
enum {
  ADD_COUNT,
  ADD_SUM,
  ADD_TOTAL,
  ADD_AVERAGE
};

/* A sum as the host's SQLite rounds it: each real is added as it enters the frame, and subtracted
 * as it leaves. From version 3.43 on it `compensates`: the errors of those steps are added up too,
 * by Neumaier's rule. Once a real has entered, the sum stays one. */
struct running_sum {
  int is_real;
  int is_doubtful; /* SQLite's versions might differ on it, or raise an error */
  long count, integer;
  double real, error;
};

#define SUM_PARAMETERS(ARRAY, NUMBER, VIEW)                                                        \
  FRAME_PARAMETERS(ARRAY, NUMBER, VIEW)                                                            \
  VIEW(column)                                                                                     \
  NUMBER(function)                                                                                 \
  ARRAY(long, words)                                                                               \
  ARRAY(uchar, types)

INLINE void put_sum(const struct running_sum *sum, long function, __global long *word,
                    __global uchar *type) {
  const double real = sum->real + sum->error;
  const int is_integer = function == ADD_COUNT || (function == ADD_SUM && !sum->is_real);
  const int is_null = sum->count == 0 && (function == ADD_SUM || function == ADD_AVERAGE);
  *type = is_null ? TYPE_NULL : is_integer ? TYPE_INTEGER : TYPE_FLOAT;
  *word = function == ADD_COUNT ? sum->count
          : is_integer          ? sum->integer
                       : as_long(function == ADD_AVERAGE ? real / (double)sum->count : real);
}

/* Where no sum can be inexact, a frame's is the difference of two prefix sums. Those are stored for
 * each range, as a count and a total. A column without words has no NULL. */
struct prefix {
  long rows;
  ulong count, total;
};

INLINE void prefix_add(const struct view column, struct prefix *prefix, long end) {
  for (; prefix->rows < end; prefix->rows++) {
    const ulong code = column.words ? code_at(column, prefix->rows) : 1;
    prefix->count += code != 0;
    prefix->total += code != 0 ? code + (ulong)column.base : 0;
  }
}

#define PREFIX_PARAMETERS(ARRAY)                                                                   \
  ARRAY(ulong, counts)                                                                             \
  ARRAY(ulong, totals)

#define total_ranges_PARAMETERS(ARRAY, NUMBER, VIEW)                                               \
  VIEW(column)                                                                                     \
  PREFIX_PARAMETERS(ARRAY)
RANGE_STEP(total_ranges) {
  struct prefix prefix = {stretch.first, 0, 0};
  prefix_add(t.column, &prefix, stretch.end);
  t.counts[stretch.number] = prefix.count;
  t.totals[stretch.number] = prefix.total;
}

#define add_exactly_PARAMETERS(ARRAY, NUMBER, VIEW)                                                \
  SUM_PARAMETERS(ARRAY, NUMBER, VIEW) PREFIX_PARAMETERS(ARRAY)
#define MOVE_PREFIX(prefix, end)                                                                   \
  if ((end) - (prefix).rows > stretch.size) {                                                      \
    const long range = ((end)-1) / stretch.size;                                                   \
    (prefix).rows = range * stretch.size;                                                          \
    (prefix).count = t.counts[range];                                                              \
    (prefix).total = t.totals[range];                                                              \
  }                                                                                                \
  prefix_add(t.column, &(prefix), end)

RANGE_STEP(add_exactly) {
  const struct frames f = FRAMES_OF_STEP;
  struct cursor at;
  struct pieces pieces;
  struct prefix firsts[FRAME_PIECES] = {{0, 0, 0}}, ends[FRAME_PIECES] = {{0, 0, 0}};
  cursor_open(&f, &at, stretch);
  EACH_ROW(row) {
    const int count = cursor_frame(&f, &at, row, &pieces);
    struct running_sum sum = {0, 0, 0, 0, 0, 0};
    for (int i = 0; i < FRAME_PIECES && i < count; i++) {
      MOVE_PREFIX(firsts[i], pieces.firsts[i]);
      MOVE_PREFIX(ends[i], pieces.ends[i]);
      sum.count += (long)(ends[i].count - firsts[i].count);
      sum.integer += t.function == ADD_COUNT ? 0 : (long)(ends[i].total - firsts[i].total);
    }
    sum.real = (double)sum.integer;
    put_sum(&sum, t.function, t.words + row, t.types + row);
  }
}

/* `sign` is 1 for a row that enters, and -1 for one that leaves. */
INLINE void change_sum(struct running_sum *sum, const struct view column, long row, int sign,
                       long compensates) {
  const int type = type_at(column, row);
  if (type == TYPE_NULL)
    return;
  sum->count += sign;
  const double term = sign * real_at(column, row), total = sum->real + term;
  if (type == TYPE_INTEGER && !sum->is_real) {
    const long integer = bits_at(column, row, type);
    sum->is_doubtful |=
        sign > 0 ? add_overflows(sum->integer, integer) : subtract_overflows(sum->integer, integer);
    sum->integer = (long)((ulong)sum->integer + (ulong)integer * (ulong)(long)sign);
    sum->real = compensates ? (double)sum->integer : total;
    return;
  }
  sum->is_doubtful |= (!sum->is_real && fabs(sum->real) >= 0x1p52) || !isfinite(total);
  sum->is_real = 1;
  if (compensates)
    sum->error +=
        fabs(sum->real) > fabs(term) ? sum->real - total + term : term - total + sum->real;
  sum->real = total;
}

/* Otherwise each range takes the whole partitions that start in it. Rows leave before others enter,
 * and one that is in no frame still passes through the sum. Answers 1 if a sum is doubtful. */
#define add_in_turn_PARAMETERS(ARRAY, NUMBER, VIEW)                                                \
  SUM_PARAMETERS(ARRAY, NUMBER, VIEW) NUMBER(compensates)                                          \
  ARRAY(ulong, answers)
RANGE_STEP(add_in_turn) {
  const struct frames f = FRAMES_OF_STEP;
  const struct running_sum empty = {0, 0, 0, 0, 0, 0};
  const long first = t.partitions[t.partitions_before[stretch.number]];
  const long end = t.partitions[t.partitions_before[stretch.number + 1]];
  struct running_sum sum = empty;
  struct cursor at;
  struct pieces pieces;
  long left = 0, entered = 0;
  cursor_open(&f, &at, stretch);
  for (long row = stretch.first; row < first && first < end; row++)
    cursor_move(&f, &at, row);
  for (long row = first; row < end && !sum.is_doubtful; row++) {
    const int count = cursor_frame(&f, &at, row, &pieces);
    const int starts_afresh = f.exclusion != EXCLUDING_UNSAID;
    if (row == at.first || starts_afresh) {
      sum = empty;
      left = entered = at.first;
    }
    while (!starts_afresh && left < pieces.firsts[0]) {
      if (left == entered)
        change_sum(&sum, t.column, entered++, 1, t.compensates);
      change_sum(&sum, t.column, left++, -1, t.compensates);
    }
    for (int i = 0; i < count; i++)
      for (entered = starts_afresh ? pieces.firsts[i] : entered; entered < pieces.ends[i];)
        change_sum(&sum, t.column, entered++, 1, t.compensates);
    put_sum(&sum, t.function, t.words + row, t.types + row);
  }
  answer(t.answers, 0, (ulong)sum.is_doubtful);
}

#define measure_runs_PARAMETERS(ARRAY, NUMBER, VIEW)                                               \
  ARRAY(const uint, starts)                                                                        \
  ARRAY(ulong, answers)
STEP(measure_runs) {
  uint longest = 0;
  EACH_ROW(run) longest = max(longest, t.starts[run + 1] - t.starts[run]);
  answer(t.answers, 0, longest);
}
