/* One leaf of one row group, as a stream of entries. An entry is a repetition level, a definition
 * level, and a value if the definition level is the leaf's own.
 *
 * The stream holds one page and the dictionary. Both are loaded at first need, so it can drop them
 * at any time, or go back to any earlier position. Errors name the file, the leaf and the page. */
#ifndef SIEVE_IO_PARQUET_LEAF_H
#define SIEVE_IO_PARQUET_LEAF_H

#include "io/parquet/page.h"
#include "io/parquet/values.h"

struct leaf_position {
  int64_t page;       /* the offset of a page that starts no later than the entry */
  int64_t page_entry; /* the number of that page's first entry */
  int64_t entry;
};

struct leaf_dictionary {
  bool loaded;
  uint32_t count;
  struct page_memory entries; /* words, or blobs within `page` */
  struct page_memory page;
  size_t page_bytes, longest;
};

struct leaf {
  struct page_input *input;
  const struct parquet_node *node;
  const struct parquet_extent *extent;
  int group;
  struct leaf_position position;
  struct leaf_dictionary dictionary;

  bool loaded; /* whether the rest is ready to give the entry at the position */
  struct page_header header;
  struct page_memory page;
  struct hybrid_decoder repetitions, definitions, indexes;
  struct value_decoder values;
};

/* Where entries go: a slot each, which is a word, a blob or a code. */
struct leaf_output {
  uint32_t count;
  struct buffer slots;
  struct buffer nulls; /* a byte a slot, or empty while none is NULL */
  struct buffer bytes; /* of blobs */
  bool coded; /* the slots are codes of `dictionary`, which is an array of words or blobs */
  struct buffer dictionary;

  /* Set by the caller. */
  uint32_t largest_dictionary; /* one with more values is not worth keeping as one */
  size_t room;                 /* a read gives fewer entries sooner than pass this by much */
  uint32_t *repetitions, *definitions; /* of the latest read; both NULL if they are not wanted */
};

void leaf_open(struct leaf *leaf, struct page_input *input, const struct parquet_node *node,
               int group);

/* Frees all memory. The stream stays usable, and goes on from the same place. */
void leaf_rest(struct leaf *leaf);
void leaf_seek(struct leaf *leaf, struct leaf_position position);

/* Of the pages that are passed over whole, only the headers will be read. */
MUST_USE int leaf_skip(struct leaf *leaf, int64_t entries, struct error *error);

/* Appends at least one entry and at most `most`, all of one page. */
MUST_USE int leaf_read(struct leaf *leaf, uint32_t most, struct leaf_output *output,
                       struct error *error);

/* Gives an empty output a slot for each of the dictionary's values, and does not move. */
MUST_USE int leaf_read_dictionary(struct leaf *leaf, struct leaf_output *output,
                                  struct error *error);

/* Puts the place in front of the error's message, and returns its code. */
int leaf_locate_error(const struct leaf *leaf, struct error *error);

static inline size_t leaf_output_memory(const struct leaf_output *output) {
  return output->slots.length + output->nulls.length + output->bytes.length +
         output->dictionary.length;
}

/* The first keeps the memory, for more entries. */
void leaf_output_clear(struct leaf_output *output);
void leaf_output_free(struct leaf_output *output);

#endif
