/* The quantile of each group, whose rows are in the order of their values with NULLs last. */

enum {
  QUANTILE_OWN,
  QUANTILE_CONTINUOUS, /* these two are SQLite's */
  QUANTILE_DISCRETE
};

/* Answers 1 if a group has an infinity, which SQLite's functions refuse. */
#define find_quantiles_PARAMETERS(ARRAY, NUMBER, VIEW)                                             \
  ARRAY(const uint, rows)                                                                          \
  ARRAY(const uint, starts)                                                                        \
  VIEW(column)                                                                                     \
  NUMBER(rule)                                                                                     \
  NUMBER(fraction)                                                                                 \
  ARRAY(double, reals)                                                                             \
  ARRAY(uchar, types)                                                                              \
  ARRAY(ulong, answers)
STEP(find_quantiles) {
  const double fraction = as_double(t.fraction);
  EACH_ROW(group) {
    __global const uint *rows = t.rows + t.starts[group];
    long count = 0;
    for (long end = t.starts[group + 1] - t.starts[group]; count < end;) {
      const long middle = (count + end) / 2;
      if (code_at(t.column, rows[middle]) != 0)
        count = middle + 1;
      else
        end = middle;
    }
    t.types[group] = TYPE_NULL;
    if (count == 0)
      continue;
    if (isinf(real_at(t.column, rows[0])) || isinf(real_at(t.column, rows[count - 1])))
      answer(t.answers, 0, 1);
    const long below = statistic_place(fraction, count);
    const double share = fraction * (double)(count - 1) - (double)below;
    const double low = real_at(t.column, rows[below]);
    const double high = real_at(t.column, rows[below + (share > 0)]);
    const double real = t.rule == QUANTILE_OWN ? statistic_between(fraction, count, low, high)
                        : t.rule == QUANTILE_DISCRETE ? low
                                                      : low + (high - low) * share;
    t.reals[group] = real;
    t.types[group] = isnan(real) ? TYPE_NULL : TYPE_FLOAT;
  }
}
