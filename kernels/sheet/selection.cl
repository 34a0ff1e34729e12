/* Prefix sums, and with them the list of the rows whose word is from `low` to `high`. */

#define add_ranges_PARAMETERS(ARRAY, NUMBER, VIEW)                                                 \
  ARRAY(const ulong, values)                                                                       \
  ARRAY(ulong, totals)
RANGE_STEP(add_ranges) {
  ulong total = 0;
  EACH_ROW(row) total += t.values[row];
  t.totals[stretch.number] = total;
}

/* Replaces each value by the total of those before it. `totals`, if given, has that for ranges. */
#define run_totals_PARAMETERS(ARRAY, NUMBER, VIEW)                                                 \
  ARRAY(ulong, values)                                                                             \
  ARRAY(const ulong, totals)
RANGE_STEP(run_totals) {
  ulong total = t.totals ? t.totals[stretch.number] : 0;
  EACH_ROW(row) {
    const ulong value = t.values[row];
    t.values[row] = total;
    total += value;
  }
}

#define MATCH_PARAMETERS(ARRAY, NUMBER)                                                            \
  ARRAY(const uchar, words)                                                                        \
  NUMBER(width)                                                                                    \
  NUMBER(low)                                                                                      \
  NUMBER(high)                                                                                     \
  ARRAY(ulong, counts)
#define MATCHES(word) ((word) - (ulong)t.low <= (ulong)t.high - (ulong)t.low)

#define count_matches_PARAMETERS(ARRAY, NUMBER, VIEW) MATCH_PARAMETERS(ARRAY, NUMBER)
RANGE_STEP(count_matches) {
  ulong count = 0;
  EACH_ROW(row) count += MATCHES(word_at(t.words, t.width, row));
  t.counts[stretch.number] = count;
  if (stretch.end == stretch.rows)
    t.counts[stretch.number + 1] = 0;
}

/* The counts have become places. The list ends with the number of rows. */
#define list_matches_PARAMETERS(ARRAY, NUMBER, VIEW)                                               \
  MATCH_PARAMETERS(ARRAY, NUMBER) ARRAY(uint, list)                                                \
  NUMBER(lists_words)
RANGE_STEP(list_matches) {
  ulong place = t.counts[stretch.number];
  const ulong end = t.counts[stretch.number + 1];
  for (long row = stretch.first; place < end; row++) {
    const ulong word = word_at(t.words, t.width, row);
    t.list[place] = t.lists_words ? (uint)word : (uint)row;
    place += MATCHES(word);
  }
  if (stretch.end == stretch.rows)
    t.list[end] = (uint)stretch.rows;
}
