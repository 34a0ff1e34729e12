/* What the host tells the kernels of a page. This is C too. A place is an offset in the buffer that
 * holds a wave of pages, and PAGE_SLACK bytes that no kernel writes follow each thing in there. */
enum {
  PAGE_SLACK = 24,
  MOST_PAGE_BYTES = 1 << 24, /* a larger page would keep one work-group too long */
  MOST_PAGE_ENTRIES = 1 << 24,
  EXPANDED_AN_ITEM = 15 /* an odd number spreads the work-items over the banks of local memory */
};

enum page_codec {
  PAGE_STORED,
  PAGE_SNAPPY,
  PAGE_LZ4
};

enum page_levels {
  LEVELS_NONE,
  LEVELS_APART,  /* as in version 2 */
  LEVELS_IN_BODY /* as in version 1 */
};

enum page_values {
  VALUES_PLAIN,
  VALUES_INDEXES,
  VALUES_BOOLEAN_RUNS,
  VALUES_DELTAS
};

/* How a value of `bits` bits becomes a word. */
enum word_form {
  WORD_NONE, /* it cannot: only a table gives its code */
  WORD_SIGNED,
  WORD_UNSIGNED,
  WORD_BIG_ENDIAN,
  WORD_FLOAT,
  WORD_DOUBLE
};

struct wave_page {
  long first_row;  /* in the batch, which may hold only some of the page's rows */
  ulong low, high; /* the codes that statistics allow, apart from NULL's */
  uint nullable;
  uint is_dictionary; /* so its codes are for `table` */
  uint codec, levels, values, form, bits;
  uint apart, apart_bytes; /* LEVELS_APART */
  uint stored, stored_bytes;
  uint body, body_bytes;   /* the same, expanded */
  uint table, table_count; /* the code of each index, or 0 if it has none */
  uint entries, present;   /* a kernel lowers the second if some are NULL... */
  uint map;                /* ...and lists the others' numbers here. 0 if none should be. */
};
