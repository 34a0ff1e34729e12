#include "io/parquet/device_pages.h"

#include "io/parquet/column.h"

static const struct parquet_node *leaf_of(const struct stretch *stretch) {
  return stretch->file->fields[stretch->column];
}

static enum word_form form_of(const struct parquet_node *leaf, const struct layout *layout) {
  enum meaning_kind kind = leaf->meaning.kind;
  if (parquet_has_reals(leaf) && layout->kind == LAYOUT_DOUBLE)
    return leaf->type == PARQUET_FLOAT ? WORD_FLOAT : WORD_DOUBLE;
  bool is_scaled = layout->kind == LAYOUT_INTEGER || layout->kind == LAYOUT_DECIMAL;
  if (!is_scaled || !parquet_has_words(leaf) || parquet_has_reals(leaf) ||
      (kind != MEANING_PLAIN && kind != MEANING_UNSIGNED && kind != MEANING_DECIMAL) ||
      layout->scale != (kind == MEANING_DECIMAL ? leaf->meaning.scale : 0))
    return WORD_NONE;
  if (leaf->type == PARQUET_FIXED_LEN_BYTE_ARRAY)
    return WORD_BIG_ENDIAN;
  return leaf->is_unsigned || leaf->type == PARQUET_BOOLEAN ? WORD_UNSIGNED : WORD_SIGNED;
}

bool stretch_suits_device(const struct stretch *stretch, const struct layout *layout) {
  const struct parquet_node *leaf = leaf_of(stretch);
  const struct parquet_extent *extent = stretch_extent(stretch);
  return parquet_is_flat(leaf) && leaf->range_step == 0 && !extent->unavailable &&
         (form_of(leaf, layout) != WORD_NONE ||
          (extent->has_dictionary && !extent->has_plain_pages));
}

static int decline(struct error *error) {
  return error_set(error, SIEVE_DECLINED, "a page is for the host to decode");
}

/* One of enum page_values, or -1. */
static int values_of(const struct parquet_node *leaf, const struct page_header *header) {
  if (header->type == PARQUET_DICTIONARY_PAGE)
    return header->encoding == PARQUET_PLAIN || header->encoding == PARQUET_PLAIN_DICTIONARY
               ? VALUES_PLAIN
               : -1;
  if (parquet_uses_dictionary(header->encoding))
    return VALUES_INDEXES;
  if (header->encoding == PARQUET_RLE && leaf->type == PARQUET_BOOLEAN)
    return VALUES_BOOLEAN_RUNS;
  if (header->encoding == PARQUET_DELTA_BINARY_PACKED &&
      (leaf->type == PARQUET_INT32 || leaf->type == PARQUET_INT64))
    return VALUES_DELTAS;
  return header->encoding == PARQUET_PLAIN ? VALUES_PLAIN : -1;
}

/* The host expands what the kernels cannot. A page of only NULLs may have no compressed part. */
static enum page_codec codec_of(const struct stretch *stretch, const struct page_header *header) {
  enum codec codec = stretch_extent(stretch)->codec;
  if (!header->compressed ||
      header->expanded_bytes == header->repetition_bytes + header->definition_bytes)
    return PAGE_STORED;
  return codec == CODEC_SNAPPY ? PAGE_SNAPPY : codec == CODEC_LZ4 ? PAGE_LZ4 : PAGE_STORED;
}

/* `row` is the page's first within the group. */
static int list_page(struct stretch *stretch, const struct layout *layout,
                     const struct page_header *header, int64_t row, struct error *error) {
  const struct parquet_node *leaf = leaf_of(stretch);
  bool is_dictionary = header->type == PARQUET_DICTIONARY_PAGE;
  uint32_t level_bytes = (uint32_t)header->repetition_bytes + (uint32_t)header->definition_bytes;
  int values = values_of(leaf, header);
  struct wave_page page = {
      .first_row = stretch->batch_row + row - stretch->first,
      .low = stretch->codes.low,
      .high = stretch->codes.high,
      .nullable = stretch->codes.nullable,
      .is_dictionary = is_dictionary,
      .codec = codec_of(stretch, header),
      .levels = is_dictionary || leaf->definition_level == 0 ? LEVELS_NONE
                : header->type == PARQUET_DATA_PAGE_V2       ? LEVELS_APART
                                                             : LEVELS_IN_BODY,
      .values = (uint32_t)values,
      .form = form_of(leaf, layout),
      .bits = leaf->type == PARQUET_BOOLEAN ? 1 : 8 * (uint32_t)parquet_plain_size(leaf),
      .apart_bytes = (uint32_t)header->definition_bytes,
      .body_bytes = (uint32_t)header->expanded_bytes - level_bytes,
      .entries = (uint32_t)header->entries,
      .present = (uint32_t)header->entries};
  if (values < 0 || (page.form == WORD_NONE && values != VALUES_INDEXES && !is_dictionary) ||
      (page.levels == LEVELS_IN_BODY && header->definition_encoding != PARQUET_RLE) ||
      (level_bytes > 0 && page.levels != LEVELS_APART) || header->entries > MOST_PAGE_ENTRIES ||
      header->stored_bytes > MOST_PAGE_BYTES || header->expanded_bytes > MOST_PAGE_BYTES)
    return decline(error);
  page.stored_bytes =
      page.codec == PAGE_STORED ? page.body_bytes : (uint32_t)header->stored_bytes - level_bytes;
  bool is_table = is_dictionary && page.form == WORD_NONE;
  struct listed_page listed = {stretch, *header, page,
                               is_table ? page.entries * (uint32_t)layout->width
                                        : level_bytes + page.stored_bytes};
  buffer_append(&stretch->pages, &listed, sizeof listed);
  return stretch->pages.failed ? error_no_memory(error) : SQLITE_OK;
}

int stretch_list_pages(struct stretch *stretch, const struct layout *layout,
                       struct page_input *input, struct error *error) {
  const struct parquet_extent *extent = stretch_extent(stretch);
  int status = SQLITE_OK;
  for (int64_t at = extent->start, row = 0; status == SQLITE_OK && row < stretch->end;) {
    struct page_header header;
    if ((status = page_read_header(input, at, &header, error)) != SQLITE_OK)
      return status;
    int64_t end = row + (page_has_rows(&header) ? header.entries : 0);
    if (!page_fits_extent(&header, at, end, extent))
      return decline(error);
    if (header.type == PARQUET_DICTIONARY_PAGE || (end > row && end > stretch->first))
      status = list_page(stretch, layout, &header, row, error);
    at = header.end;
    row = end;
  }
  return status;
}

static int write_table(const struct listed_page *listed, const struct layout *layout,
                       struct page_input *input, unsigned char *table, struct error *error) {
  struct parquet_column *column =
      parquet_column_open(input, listed->stretch->group, listed->stretch->column);
  struct chunk values = {0};
  int status =
      column ? parquet_column_read_dictionary(column, &values, error) : error_no_memory(error);
  if (status == SQLITE_OK && values.rows != listed->page.entries)
    status = decline(error);
  for (uint32_t i = 0; status == SQLITE_OK && i < values.rows; i++) {
    uint64_t code;
    bool has_code = layout_code(layout, chunk_value(&values, i), &code) && code <= layout->high;
    code_write(table, layout->width, i, has_code ? code : 0);
  }
  chunk_free(&values);
  parquet_column_close(column);
  return status;
}

int listed_page_read(const struct listed_page *listed, const struct layout *layout,
                     struct page_input *input, unsigned char *bytes, struct error *error) {
  if (listed->page.is_dictionary && listed->page.form == WORD_NONE)
    return write_table(listed, layout, input, bytes, error);
  return listed->page.codec == PAGE_STORED
             ? page_read_expanded(input, &listed->header, stretch_extent(listed->stretch)->codec,
                                  bytes, error)
             : page_read_stored(input, &listed->header, bytes, error);
}
