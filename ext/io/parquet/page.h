/* One page of a Parquet file: its header, and its bytes read, checked and decompressed within the
 * memory that pass_bytes allows. The errors here leave it to the caller to name the place. */
#ifndef SIEVE_IO_PARQUET_PAGE_H
#define SIEVE_IO_PARQUET_PAGE_H

#include "io/parquet/file.h"
#include "io/reader.h"

#include <pthread.h>

/* The memory for pages that several threads share. A thread that would pass the limit waits for as
 * long as another is running, so one always goes on, however large its page. */
struct page_budget {
  pthread_mutex_t mutex; /* guards the rest */
  pthread_cond_t changed;
  int64_t limit, held;
  int running;
};

void page_budget_init(struct page_budget *budget, int64_t limit);
void page_budget_destroy(struct page_budget *budget);

/* A thread takes memory only between these two. */
void page_budget_enter(struct page_budget *budget);
void page_budget_leave(struct page_budget *budget);

/* Whether so much is held that pages should not be kept for later. */
bool page_budget_is_tight(struct page_budget *budget);

/* Memory that counts against a budget. A zeroed struct has none. */
struct page_memory {
  unsigned char *bytes;
  size_t size;
};

/* Makes room for `size` bytes and PARQUET_SLACK zeros, keeping none of the old content. */
MUST_USE int page_memory_reserve(struct page_memory *memory, size_t size,
                                 struct page_budget *budget, struct error *error);
void page_memory_free(struct page_memory *memory, struct page_budget *budget);

/* Where one thread's pages come from, and what they cost. */
struct page_input {
  const struct parquet_file *file;
  int descriptor;
  struct page_budget *budget;
  struct read_costs costs;
};

struct page_header {
  int64_t body, end; /* offsets in the file */
  int type;          /* enum parquet_page_type */
  int32_t stored_bytes, expanded_bytes;
  bool has_checksum;
  uint32_t checksum;
  int32_t entries;
  int encoding, definition_encoding, repetition_encoding; /* enum parquet_encoding */
  /* Version 2 keeps its levels out of the compression. */
  int32_t definition_bytes, repetition_bytes;
  bool compressed;
};

MUST_USE int page_read_header(struct page_input *input, int64_t offset, struct page_header *header,
                              struct error *error);

static inline bool page_has_rows(const struct page_header *header) {
  return header->type == PARQUET_DATA_PAGE || header->type == PARQUET_DATA_PAGE_V2;
}

/* For the page at `offset`, with which the extent has `entries` so far. */
static inline bool page_fits_extent(const struct page_header *header, int64_t offset,
                                    int64_t entries, const struct parquet_extent *extent) {
  return entries <= extent->entries &&
         (header->type != PARQUET_DICTIONARY_PAGE || offset == extent->start);
}

/* These write header->stored_bytes and header->expanded_bytes. */
MUST_USE int page_read_stored(struct page_input *input, const struct page_header *header,
                              unsigned char *bytes, struct error *error);
MUST_USE int page_read_expanded(struct page_input *input, const struct page_header *header,
                                enum codec codec, unsigned char *bytes, struct error *error);

/* Leaves header->expanded_bytes in `memory`. */
MUST_USE int page_read_body(struct page_input *input, const struct page_header *header,
                            enum codec codec, struct page_memory *memory, struct error *error);

#endif
