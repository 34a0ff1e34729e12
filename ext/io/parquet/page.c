#include "io/parquet/page.h"

#include "base/counters.h"
#include "io/parquet/runs.h"
#include "io/parquet/thrift_reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A header is a few dozen bytes, unless it has statistics of long values. */
enum {
  USUAL_HEADER_BYTES = 256,
  HEADER_LIMIT = 16 << 20
};

void page_budget_init(struct page_budget *budget, int64_t limit) {
  reader_recycle_memory();
  *budget =
      (struct page_budget){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .limit = limit};
}

void page_budget_destroy(struct page_budget *budget) {
  pthread_cond_destroy(&budget->changed);
  pthread_mutex_destroy(&budget->mutex);
}

static void adjust(struct page_budget *budget, int running, int64_t held) {
  pthread_mutex_lock(&budget->mutex);
  budget->running += running;
  budget->held += held;
  pthread_cond_broadcast(&budget->changed);
  pthread_mutex_unlock(&budget->mutex);
}

void page_budget_enter(struct page_budget *budget) {
  adjust(budget, 1, 0);
}

void page_budget_leave(struct page_budget *budget) {
  adjust(budget, -1, 0);
}

bool page_budget_is_tight(struct page_budget *budget) {
  pthread_mutex_lock(&budget->mutex);
  bool tight = budget->held > budget->limit - budget->limit / 4;
  pthread_mutex_unlock(&budget->mutex);
  return tight;
}

static void take(struct page_budget *budget, int64_t bytes) {
  pthread_mutex_lock(&budget->mutex);
  budget->running--;
  while (budget->running > 0 && bytes > budget->limit - budget->held)
    pthread_cond_wait(&budget->changed, &budget->mutex);
  budget->running++;
  budget->held += bytes;
  pthread_mutex_unlock(&budget->mutex);
}

void page_memory_free(struct page_memory *memory, struct page_budget *budget) {
  free(memory->bytes);
  if (memory->size > 0)
    adjust(budget, 0, -(int64_t)memory->size);
  *memory = (struct page_memory){0};
}

int page_memory_reserve(struct page_memory *memory, size_t size, struct page_budget *budget,
                        struct error *error) {
  size_t needed = size + PARQUET_SLACK;
  if (memory->size < needed) {
    page_memory_free(memory, budget);
    take(budget, (int64_t)needed);
    *memory = (struct page_memory){malloc(needed), needed};
  }
  if (!memory->bytes) {
    page_memory_free(memory, budget);
    error_no_memory(error);
    return SQLITE_NOMEM;
  }
  memset(memory->bytes + size, 0, PARQUET_SLACK);
  return SQLITE_OK;
}

/* DataPageHeader (5), DictionaryPageHeader (7) or DataPageHeaderV2 (8), by their field ids. */
static void parse_details(struct thrift_reader *in, struct thrift_field outer,
                          struct page_header *header) {
  int32_t *const version_1[7] = {[1] = &header->entries,
                                 [2] = &header->encoding,
                                 [3] = &header->definition_encoding,
                                 [4] = &header->repetition_encoding};
  int32_t *const dictionary[7] = {[1] = &header->entries, [2] = &header->encoding};
  int32_t *const version_2[7] = {[1] = &header->entries,
                                 [4] = &header->encoding,
                                 [5] = &header->definition_bytes,
                                 [6] = &header->repetition_bytes};
  int32_t *const *numbers = outer.id == 5 ? version_1 : outer.id == 7 ? dictionary : version_2;
  for (struct thrift_field field = thrift_enter(in, outer); thrift_next(in, &field);) {
    if (field.id > 0 && field.id < COUNT_OF(version_1) && numbers[field.id])
      *numbers[field.id] = thrift_read_int32(in, field);
    else if (outer.id == 8 && field.id == 7)
      header->compressed = thrift_read_boolean(in, field);
    else
      thrift_skip(in, field);
  }
}

/* PageHeader */
static void parse_header(struct thrift_reader *in, struct page_header *header) {
  *header = (struct page_header){
      .type = -1, .stored_bytes = -1, .expanded_bytes = -1, .entries = -1, .compressed = true};
  for (struct thrift_field field = {0}; thrift_next(in, &field);) {
    if (field.id == 1) {
      header->type = thrift_read_int32(in, field);
    } else if (field.id == 2) {
      header->expanded_bytes = thrift_read_int32(in, field);
    } else if (field.id == 3) {
      header->stored_bytes = thrift_read_int32(in, field);
    } else if (field.id == 4) {
      header->has_checksum = true;
      header->checksum = (uint32_t)thrift_read_integer(in, field);
    } else if (field.id == 5 || field.id == 7 || field.id == 8) {
      parse_details(in, field, header);
    } else {
      thrift_skip(in, field);
    }
  }
}

/* Pages are held to the footer's start and not to their column's stated size, which old writers got
 * wrong. */
static int check_header(const struct parquet_file *file, const struct page_header *header,
                        struct error *error) {
  int64_t level_bytes = (int64_t)header->definition_bytes + header->repetition_bytes;
  bool has_entries = page_has_rows(header) || header->type == PARQUET_DICTIONARY_PAGE;
  if (header->type < 0 || header->definition_bytes < 0 || header->repetition_bytes < 0 ||
      level_bytes > header->stored_bytes || level_bytes > header->expanded_bytes ||
      (has_entries && header->entries < 0))
    return error_set(error, SQLITE_ERROR, "the page's header is corrupt");
  if (header->end > file->footer_start)
    return error_set(error, SQLITE_ERROR, "the page runs past the end of the data");
  if (header->stored_bytes > PARQUET_PAGE_LIMIT || header->expanded_bytes > PARQUET_PAGE_LIMIT)
    return error_set(error, SQLITE_TOOBIG,
                     "the page passes the limit of %d bytes; write smaller pages",
                     PARQUET_PAGE_LIMIT);
  return SQLITE_OK;
}

static int timed_read(struct page_input *input, int64_t offset, void *bytes, size_t length,
                      struct error *error) {
  double start = clock_seconds();
  int status = parquet_file_read(input->descriptor, offset, bytes, length, error);
  input->costs.read_seconds += clock_seconds() - start;
  return status;
}

int page_read_header(struct page_input *input, int64_t offset, struct page_header *header,
                     struct error *error) {
  int64_t available = input->file->footer_start - offset;
  if (offset <= 0 || available <= 0)
    return error_set(error, SQLITE_ERROR, "the page lies outside the data");
  for (int64_t guess = USUAL_HEADER_BYTES; guess <= HEADER_LIMIT; guess *= 16) {
    size_t length = (size_t)(guess < available ? guess : available);
    unsigned char *bytes = malloc(length);
    if (!bytes)
      return error_no_memory(error);
    int status = timed_read(input, offset, bytes, length, error);
    struct thrift_reader in = {bytes, bytes + length, .failed = status != SQLITE_OK};
    parse_header(&in, header);
    header->body = offset + (in.at - bytes);
    header->end = header->body + header->stored_bytes;
    free(bytes);
    if (status != SQLITE_OK)
      return status;
    if (!in.failed)
      return check_header(input->file, header, error);
    if (!in.truncated || guess >= available)
      break;
  }
  return error_set(error, SQLITE_ERROR, "the page's header is corrupt");
}

int page_read_stored(struct page_input *input, const struct page_header *header,
                     unsigned char *bytes, struct error *error) {
  size_t length = (size_t)header->stored_bytes;
  int status = timed_read(input, header->body, bytes, length, error);
  input->costs.read_bytes += header->stored_bytes;
  if (status != SQLITE_OK || !header->has_checksum)
    return status;
  uint32_t checksum;
  status = codec_checksum(bytes, length, &checksum, error);
  if (status == SQLITE_OK && checksum != header->checksum)
    return error_set(error, SQLITE_ERROR, "the page is corrupt: its checksum does not match");
  return status;
}

/* A page of only NULLs may have no compressed part at all. */
static int expand(struct page_input *input, const struct page_header *header, enum codec codec,
                  const unsigned char *stored, unsigned char *expanded, struct error *error) {
  size_t levels = (size_t)header->definition_bytes + (size_t)header->repetition_bytes;
  size_t copied = codec == CODEC_NONE ? (size_t)header->expanded_bytes : levels;
  memcpy(expanded, stored, copied);
  if ((size_t)header->expanded_bytes == copied)
    return SQLITE_OK;
  double start = clock_seconds();
  int status = codec_decompress(codec, stored + levels, (size_t)header->stored_bytes - levels,
                                expanded + levels, (size_t)header->expanded_bytes - levels, error);
  input->costs.decompress_seconds += clock_seconds() - start;
  input->costs.decompressed_bytes += header->expanded_bytes;
  return status;
}

static int check_sizes(const struct page_header *header, enum codec codec, struct error *error) {
  if (codec_could_expand(header->compressed ? codec : CODEC_NONE, (size_t)header->stored_bytes,
                         (size_t)header->expanded_bytes))
    return SQLITE_OK;
  return error_set(error, SQLITE_ERROR,
                   "the page is corrupt: %" PRId32 " bytes cannot expand to %" PRId32,
                   header->stored_bytes, header->expanded_bytes);
}

int page_read_expanded(struct page_input *input, const struct page_header *header, enum codec codec,
                       unsigned char *bytes, struct error *error) {
  if (!header->compressed)
    codec = CODEC_NONE;
  if (codec == CODEC_NONE && header->stored_bytes == header->expanded_bytes)
    return page_read_stored(input, header, bytes, error);
  struct page_memory stored = {0};
  int status = check_sizes(header, codec, error);
  if (status == SQLITE_OK)
    status = page_memory_reserve(&stored, (size_t)header->stored_bytes, input->budget, error);
  if (status == SQLITE_OK)
    status = page_read_stored(input, header, stored.bytes, error);
  if (status == SQLITE_OK)
    status = expand(input, header, codec, stored.bytes, bytes, error);
  page_memory_free(&stored, input->budget);
  return status;
}

int page_read_body(struct page_input *input, const struct page_header *header, enum codec codec,
                   struct page_memory *memory, struct error *error) {
  int status = check_sizes(header, codec, error);
  if (status == SQLITE_OK)
    status = page_memory_reserve(memory, (size_t)header->expanded_bytes, input->budget, error);
  return status == SQLITE_OK ? page_read_expanded(input, header, codec, memory->bytes, error)
                             : status;
}
