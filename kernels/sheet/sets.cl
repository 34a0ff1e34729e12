/* Runs of equal rows in an order; see struct order. */

#define flag_firsts_PARAMETERS(ARRAY, NUMBER, VIEW)                                                \
  ARRAY(const uint, rows)                                                                          \
  ARRAY(const ushort, depths)                                                                      \
  NUMBER(terms)                                                                                    \
  ARRAY(uchar, flags)
STEP(flag_firsts) {
  EACH_ROW(place) t.flags[t.rows[place]] = t.depths[place] <= t.terms;
}

/* Picks the first row of each run that is kept. The left side's rows have the lower numbers, so
 * they come first in a run. */
#define judge_runs_PARAMETERS(ARRAY, NUMBER, VIEW)                                                 \
  ARRAY(const uint, rows)                                                                          \
  ARRAY(const uint, starts)                                                                        \
  NUMBER(left_rows)                                                                                \
  NUMBER(keeps_all)                                                                                \
  NUMBER(keeps_shared)                                                                             \
  ARRAY(uint, picks)
STEP(judge_runs) {
  EACH_ROW(run) {
    const uint first = t.rows[t.starts[run]], last = t.rows[t.starts[run + 1] - 1];
    const int kept =
        t.keeps_all || (first < t.left_rows && (last >= t.left_rows) == t.keeps_shared);
    t.picks[run] = kept ? first : NO_ROW;
  }
}

/* Answers 1 if two rows of a run look different. */
#define compare_spellings_PARAMETERS(ARRAY, NUMBER, VIEW)                                          \
  ARRAY(const uint, rows)                                                                          \
  ARRAY(const ushort, depths)                                                                      \
  NUMBER(terms)                                                                                    \
  VIEW(column)                                                                                     \
  ARRAY(ulong, answers)
STEP(compare_spellings) {
  EACH_ROW(place) {
    if (t.depths[place] <= t.terms)
      continue;
    const uint a = t.rows[place - 1], b = t.rows[place];
    if (code_at(t.column, a) != code_at(t.column, b) ||
        type_at(t.column, a) != type_at(t.column, b))
      answer(t.answers, 0, 1);
  }
}
