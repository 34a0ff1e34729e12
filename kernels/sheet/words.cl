/* Moving the words of a column, whatever they mean. */

#define fill_words_PARAMETERS(ARRAY, NUMBER, VIEW)                                                 \
  ARRAY(uchar, to)                                                                                 \
  NUMBER(width)                                                                                    \
  NUMBER(word)
STEP(fill_words) {
  EACH_ROW(row) put_word(t.to, t.width, row, (ulong)t.word);
}

/* Every word but 0 gains `shift`. */
#define move_words_PARAMETERS(ARRAY, NUMBER, VIEW)                                                 \
  ARRAY(const uchar, from)                                                                         \
  NUMBER(from_width)                                                                               \
  NUMBER(from_bits)                                                                                \
  NUMBER(from_first)                                                                               \
  NUMBER(stride)                                                                                   \
  ARRAY(uchar, to)                                                                                 \
  NUMBER(to_width)                                                                                 \
  NUMBER(to_first)                                                                                 \
  NUMBER(shift)
STEP(move_words) {
  EACH_ROW(row) {
    const long place = t.from_first + row * t.stride;
    const ulong word = t.from_bits ? packed_code((__global const uint *)t.from, place, t.from_bits)
                                   : word_at(t.from, t.from_width, place);
    put_word(t.to, t.to_width, t.to_first + row, word ? word + (ulong)t.shift : 0);
  }
}

#define gather_words_PARAMETERS(ARRAY, NUMBER, VIEW)                                               \
  ARRAY(const uchar, from)                                                                         \
  ARRAY(uchar, to)                                                                                 \
  NUMBER(width)                                                                                    \
  ARRAY(const uchar, list)                                                                         \
  NUMBER(list_width)                                                                               \
  NUMBER(absent)
STEP(gather_words) {
  EACH_ROW(row) {
    const ulong listed = word_at(t.list, t.list_width, row);
    put_word(t.to, t.width, row,
             listed == NO_ROW ? (ulong)t.absent : word_at(t.from, t.width, (long)listed));
  }
}

/* Sets the byte of each word that occurs. */
#define mark_words_PARAMETERS(ARRAY, NUMBER, VIEW)                                                 \
  ARRAY(const uchar, words)                                                                        \
  NUMBER(width)                                                                                    \
  ARRAY(uchar, marks)
STEP(mark_words) {
  EACH_ROW(row) {
    __global uchar *mark = t.marks + word_at(t.words, t.width, row);
    if (!*mark)
      *mark = 1;
  }
}

enum {
  BOUND_LOW, /* the complement of one less than the least word but 0 */
  BOUND_HIGH,
  BOUND_ZERO
};

#define bound_words_PARAMETERS(ARRAY, NUMBER, VIEW)                                                \
  ARRAY(const uchar, words)                                                                        \
  NUMBER(width)                                                                                    \
  ARRAY(ulong, answers)
STEP(bound_words) {
  ulong low = 0, high = 0, zero = 0;
  EACH_ROW(row) {
    const ulong word = word_at(t.words, t.width, row);
    low = max(low, 0 - word);
    high = max(high, word);
    zero |= word == 0;
  }
  answer(t.answers, BOUND_LOW, low);
  answer(t.answers, BOUND_HIGH, high);
  answer(t.answers, BOUND_ZERO, zero);
}
