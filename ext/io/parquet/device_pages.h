/* The pages of one column of a batch, as kernels/parquet/ needs them: which they are, and their
 * bytes.
 *
 * Errors name no place: after one the host reads the same pages, and so names the one that is
 * damaged. A page that is beyond the kernels is SIEVE_DECLINED. */
#ifndef SIEVE_IO_PARQUET_DEVICE_PAGES_H
#define SIEVE_IO_PARQUET_DEVICE_PAGES_H

#include "base/buffer.h"
#include "column/opened_layout.h"
#include "io/parquet/kernel_format.h"
#include "io/parquet/page.h"

/* The rows that a batch has of one row group. */
struct stretch {
  const struct parquet_file *file;
  int group, column;
  int64_t first, end; /* within the group */
  int64_t batch_row;  /* of the first */
  struct code_range codes;
  struct buffer pages; /* of struct listed_page: any dictionary, then the pages of those rows */
};

struct listed_page {
  const struct stretch *stretch;
  struct page_header header;
  struct wave_page page; /* without its places */
  /* What goes to the device: any levels that lie apart and the stored bytes; or, where the form is
   * WORD_NONE, a dictionary's table. */
  uint32_t sent_bytes;
};

static inline const struct parquet_extent *stretch_extent(const struct stretch *stretch) {
  const struct parquet_file *file = stretch->file;
  return &file->groups[stretch->group].extents[file->fields[stretch->column]->first_leaf];
}

/* False if the footer shows that the kernels cannot decode it. */
bool stretch_suits_device(const struct stretch *stretch, const struct layout *layout);

/* Reads the headers. The caller frees `pages`, after a failure too. */
MUST_USE int stretch_list_pages(struct stretch *stretch, const struct layout *layout,
                                struct page_input *input, struct error *error);

/* Writes its `sent_bytes`, between page_budget_enter() and page_budget_leave(). */
MUST_USE int listed_page_read(const struct listed_page *listed, const struct layout *layout,
                              struct page_input *input, unsigned char *bytes, struct error *error);

#endif
