/* From numbers to the codes of a layout, and back. */

#define SIGN_BIT (1UL << 63)
#define MOST_SHEET_SCALE 9

/* Of integers with their sign flipped, and of reals as codes. A least one is its complement. */
enum {
  SURVEY_LOW,
  SURVEY_HIGH,
  SURVEY_REAL_LOW,
  SURVEY_REAL_HIGH,
  SURVEY_LEAST, /* the bits of the least magnitude but zero */
  SURVEY_SCALE, /* that makes every real whole; above MOST_SHEET_SCALE if none does */
  SURVEY_WHOLE, /* some real is */
  SURVEY_INTEGERS,
  SURVEY_NULLS,
  SURVEY_WORDS
};

INLINE ulong real_code(double real) {
  const long bits = as_long(real);
  return bits < 0 ? ~(ulong)bits : (ulong)bits | SIGN_BIT;
}

INLINE long scaled_digits(double real, double power) {
  return (long)(real * power + (real < 0 ? -0.5 : 0.5));
}

INLINE int has_digits(double real, double power) {
  return fabs(real * power) < 0x1p50 &&
         as_long((double)scaled_digits(real, power) / power) == as_long(real);
}

#define survey_numbers_PARAMETERS(ARRAY, NUMBER, VIEW)                                             \
  VIEW(from)                                                                                       \
  ARRAY(ulong, answers)
STEP(survey_numbers) {
  ulong found[SURVEY_WORDS] = {0};
  double power = 1;
  EACH_ROW(row) {
    const int type = type_at(t.from, row);
    if (type == TYPE_INTEGER) {
      const ulong word = (ulong)bits_at(t.from, row, type) ^ SIGN_BIT;
      found[SURVEY_LOW] = max(found[SURVEY_LOW], ~word);
      found[SURVEY_HIGH] = max(found[SURVEY_HIGH], word);
      found[SURVEY_INTEGERS] = 1;
    } else if (type == TYPE_FLOAT) {
      const double real = real_at(t.from, row);
      const ulong code = real_code(real), smallness = 0 - (ulong)as_long(fabs(real));
      found[SURVEY_REAL_LOW] = max(found[SURVEY_REAL_LOW], ~code);
      found[SURVEY_REAL_HIGH] = max(found[SURVEY_REAL_HIGH], code);
      found[SURVEY_LEAST] = max(found[SURVEY_LEAST], smallness);
      found[SURVEY_WHOLE] |= fabs(real) < 0x1p53 && (double)(long)real == real;
      for (; found[SURVEY_SCALE] <= MOST_SHEET_SCALE && !has_digits(real, power); power *= 10)
        found[SURVEY_SCALE]++;
    } else {
      found[SURVEY_NULLS] = 1;
    }
  }
  for (int i = 0; i < SURVEY_WORDS; i++)
    answer(t.answers, i, found[i]);
}

/* Of `to`, only the words are written. */
#define encode_numbers_PARAMETERS(ARRAY, NUMBER, VIEW)                                             \
  VIEW(from)                                                                                       \
  VIEW(to)
STEP(encode_numbers) {
  EACH_ROW(row) {
    ulong code;
    if (type_at(t.from, row) == TYPE_NULL)
      code = 0;
    else if (t.to.kind == VIEW_INTEGER)
      code = (ulong)integer_at(t.from, row) - (ulong)t.to.base;
    else if (t.to.kind == VIEW_DECIMAL)
      code = (ulong)(scaled_digits(real_at(t.from, row), as_double(t.to.power)) - t.to.base);
    else
      code = real_code(real_at(t.from, row));
    put_word((__global uchar *)t.to.words, t.to.width, row, code);
  }
}

#define decode_numbers_PARAMETERS(ARRAY, NUMBER, VIEW)                                             \
  VIEW(from)                                                                                       \
  ARRAY(long, words)                                                                               \
  ARRAY(uchar, types)                                                                              \
  NUMBER(first)
STEP(decode_numbers) {
  EACH_ROW(row) {
    const int type = type_at(t.from, row);
    t.types[t.first + row] = (uchar)type;
    t.words[t.first + row] = type == TYPE_NULL ? 0 : bits_at(t.from, row, type);
  }
}
