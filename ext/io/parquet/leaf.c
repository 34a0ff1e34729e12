#include "io/parquet/leaf.h"

#include "base/vectorised.h"

#include <inttypes.h>

enum {
  SKIP_ROOM = 1 << 20
};

void leaf_open(struct leaf *leaf, struct page_input *input, const struct parquet_node *node,
               int group) {
  const struct parquet_extent *extent = &input->file->groups[group].extents[node->first_leaf];
  *leaf = (struct leaf){input, node, extent, group, .position = {.page = extent->start}};
}

void leaf_rest(struct leaf *leaf) {
  struct page_budget *budget = leaf->input->budget;
  page_memory_free(&leaf->page, budget);
  page_memory_free(&leaf->dictionary.page, budget);
  page_memory_free(&leaf->dictionary.entries, budget);
  value_decoder_free(&leaf->values);
  leaf->loaded = leaf->dictionary.loaded = false;
}

void leaf_seek(struct leaf *leaf, struct leaf_position position) {
  leaf->position = position;
  leaf->loaded = false;
}

int leaf_locate_error(const struct leaf *leaf, struct error *error) {
  return error_set(
      error, error->code, "cannot read '%s' at byte %" PRId64 " (column '%s', row group %d): %s",
      leaf->input->file->path, leaf->position.page, leaf->node->name, leaf->group, error->message);
}

static int corrupt(const char *what, struct error *error) {
  return error_set(error, SQLITE_ERROR, "the %s are corrupt", what);
}

void leaf_output_clear(struct leaf_output *output) {
  output->count = 0;
  output->coded = false;
  output->slots.length = output->nulls.length = 0;
  output->bytes.length = output->dictionary.length = 0;
}

void leaf_output_free(struct leaf_output *output) {
  buffer_free(&output->slots);
  buffer_free(&output->nulls);
  buffer_free(&output->bytes);
  buffer_free(&output->dictionary);
}

/* The size of a word or a blob. */
static size_t value_size(const struct leaf *leaf) {
  return parquet_has_words(leaf->node) ? sizeof(int64_t) : sizeof(struct value);
}

/* The dictionary */

static bool decode_dictionary(struct leaf *leaf, struct value_decoder *decoder) {
  struct leaf_dictionary *dictionary = &leaf->dictionary;
  dictionary->longest = 0;
  if (parquet_has_words(leaf->node)) {
    int64_t *words = (int64_t *)dictionary->entries.bytes;
    for (uint32_t done = 0; done < dictionary->count; done += PARQUET_STEP) {
      uint32_t left = dictionary->count - done;
      if (!value_decoder_words(decoder, words + done, left < PARQUET_STEP ? left : PARQUET_STEP))
        return false;
    }
    page_memory_free(&dictionary->page, leaf->input->budget);
    return true;
  }
  struct value *blobs = (struct value *)dictionary->entries.bytes;
  if (!value_decoder_locate(decoder, blobs, dictionary->count, 0))
    return false;
  for (uint32_t i = 0; i < dictionary->count; i++)
    if (blobs[i].length > dictionary->longest)
      dictionary->longest = blobs[i].length;
  return true;
}

static int check_dictionary(const struct parquet_node *node, const struct page_header *header,
                            struct error *error) {
  if (header->type != PARQUET_DICTIONARY_PAGE)
    return error_set(error, SQLITE_ERROR, "the dictionary is missing");
  int64_t least_bits =
      node->type == PARQUET_BYTE_ARRAY ? 32 : 8 * (int64_t)parquet_plain_size(node);
  if (header->entries > 8 * (int64_t)header->expanded_bytes / (least_bits > 0 ? least_bits : 1) ||
      (header->encoding != PARQUET_PLAIN && header->encoding != PARQUET_PLAIN_DICTIONARY))
    return corrupt("dictionary's values", error);
  if (header->entries > PARQUET_PAGE_LIMIT / (int)sizeof(struct value))
    return error_set(error, SQLITE_TOOBIG, "the dictionary passes the limit of %d values",
                     PARQUET_PAGE_LIMIT / (int)sizeof(struct value));
  return SQLITE_OK;
}

static int load_dictionary(struct leaf *leaf, struct error *error) {
  struct leaf_dictionary *dictionary = &leaf->dictionary;
  struct page_header header;
  int status = page_read_header(leaf->input, leaf->extent->start, &header, error);
  if (status == SQLITE_OK)
    status = check_dictionary(leaf->node, &header, error);
  if (status == SQLITE_OK)
    status = page_read_body(leaf->input, &header, leaf->extent->codec, &dictionary->page, error);
  if (status != SQLITE_OK)
    return status;
  dictionary->count = (uint32_t)header.entries;
  dictionary->page_bytes = (size_t)header.expanded_bytes;
  struct value_decoder decoder = {0};
  status = page_memory_reserve(&dictionary->entries, dictionary->count * value_size(leaf),
                               leaf->input->budget, error);
  if (status == SQLITE_OK)
    status = value_decoder_start(&decoder, leaf->node, PARQUET_PLAIN, dictionary->page.bytes,
                                 dictionary->page.bytes + dictionary->page_bytes, error);
  if (status == SQLITE_OK && !decode_dictionary(leaf, &decoder))
    status = corrupt("dictionary's values", error);
  dictionary->loaded = status == SQLITE_OK;
  return status;
}

static bool uses_dictionary(const struct leaf *leaf) {
  return parquet_uses_dictionary(leaf->header.encoding);
}

static VECTORISED bool read_indexes(struct leaf *leaf, uint32_t *indexes, uint32_t count) {
  if (!hybrid_read(&leaf->indexes, indexes, count))
    return false;
  uint32_t highest = 0;
  for (size_t i = 0; i < count; i++)
    highest = indexes[i] > highest ? indexes[i] : highest;
  return count == 0 || highest < leaf->dictionary.count;
}

/* Values */

static bool read_words(struct leaf *leaf, int64_t *restrict words, uint32_t count) {
  if (!uses_dictionary(leaf))
    return value_decoder_words(&leaf->values, words, count);
  uint32_t indexes[PARQUET_STEP];
  if (!read_indexes(leaf, indexes, count))
    return false;
  const int64_t *entries = (const int64_t *)leaf->dictionary.entries.bytes;
#pragma GCC unroll 4
  for (uint32_t i = 0; i < count; i++)
    words[i] = entries[indexes[i]];
  return true;
}

static bool read_blobs(struct leaf *leaf, struct value *blobs, uint32_t count,
                       struct buffer *bytes) {
  if (!uses_dictionary(leaf))
    return value_decoder_blobs(&leaf->values, blobs, count, bytes);
  uint32_t indexes[PARQUET_STEP];
  if (!read_indexes(leaf, indexes, count))
    return false;
  const struct value *entries = (const struct value *)leaf->dictionary.entries.bytes;
  for (uint32_t i = 0; i < count; i++) {
    const struct value *entry = &entries[indexes[i]];
    blobs[i] = (struct value){SQLITE_BLOB, entry->length, .integer = (int64_t)bytes->length};
    buffer_append(bytes, leaf->dictionary.page.bytes + entry->integer, entry->length);
  }
  return true;
}

/* Moves `present` slots out to their places among `count`, and zeroes the others. */
static inline __attribute__((always_inline)) void
spread(unsigned char *slots, size_t size, const uint8_t *nulls, size_t present, size_t count) {
  while (present < count) {
    if (nulls[--count])
      memset(slots + count * size, 0, size);
    else
      memcpy(slots + count * size, slots + --present * size, size);
  }
}

static bool read_slots(struct leaf *leaf, struct leaf_output *output, uint32_t present,
                       uint32_t count) {
  const uint8_t *nulls = present < count ? output->nulls.bytes + output->count : NULL;
  void *slots =
      buffer_extend(&output->slots, count * (output->coded ? sizeof(uint32_t) : value_size(leaf)));
  bool valid = false;
  if (slots && output->coded) {
    valid = read_indexes(leaf, slots, present);
    spread(slots, sizeof(uint32_t), nulls, present, count);
  } else if (slots && parquet_has_words(leaf->node)) {
    valid = read_words(leaf, slots, present);
    spread(slots, sizeof(int64_t), nulls, present, count);
  } else if (slots) {
    valid = read_blobs(leaf, slots, present, &output->bytes);
    spread(slots, sizeof(struct value), nulls, present, count);
  }
  return valid;
}

static void copy_dictionary(const struct leaf *leaf, struct buffer *values, struct buffer *bytes) {
  const struct leaf_dictionary *dictionary = &leaf->dictionary;
  buffer_append(values, dictionary->entries.bytes, dictionary->count * value_size(leaf));
  if (!parquet_has_words(leaf->node))
    buffer_append(bytes, dictionary->page.bytes, dictionary->page_bytes);
}

static void start_codes(const struct leaf *leaf, struct leaf_output *output) {
  const struct leaf_dictionary *dictionary = &leaf->dictionary;
  output->coded = dictionary->count > 0 && dictionary->count <= output->largest_dictionary &&
                  dictionary->page_bytes + dictionary->count * value_size(leaf) <= output->room / 2;
  if (output->coded)
    copy_dictionary(leaf, &output->dictionary, &output->bytes);
}

/* A writer gives up on its dictionary once that grows too large. */
static void end_codes(const struct leaf *leaf, struct leaf_output *output) {
  struct buffer codes = output->slots;
  size_t size = value_size(leaf);
  output->slots = (struct buffer){0};
  output->coded = false;
  unsigned char *slots = buffer_extend(&output->slots, output->count * size);
  for (size_t i = 0; slots && i < output->count; i++)
    memcpy(slots + i * size, output->dictionary.bytes + ((const uint32_t *)codes.bytes)[i] * size,
           size);
  buffer_free(&codes);
  buffer_free(&output->dictionary);
}

/* Chooses between codes and values, and returns how many entries surely fit. */
static uint32_t prepare_output(const struct leaf *leaf, struct leaf_output *output,
                               uint32_t count) {
  if (uses_dictionary(leaf) && output->count == 0 && !output->coded)
    start_codes(leaf, output);
  else if (!uses_dictionary(leaf) && output->coded)
    end_codes(leaf, output);
  if (output->coded || parquet_has_words(leaf->node))
    return count;
  size_t longest = uses_dictionary(leaf) ? leaf->dictionary.longest : leaf->values.longest;
  size_t usual = (size_t)leaf->header.expanded_bytes / (size_t)leaf->header.entries;
  size_t used = leaf_output_memory(output), room = output->room > used ? output->room - used : 0;
  size_t fitting = room / (longest + usual + 1) + 1;
  return fitting < count ? (uint32_t)fitting : count;
}

/* Levels */

static bool read_levels(struct hybrid_decoder *decoder, int highest, uint32_t *levels,
                        uint32_t count) {
  if (highest == 0) {
    memset(levels, 0, count * sizeof *levels);
    return true;
  }
  if (!hybrid_read(decoder, levels, count))
    return false;
  uint32_t beyond = 0;
  for (uint32_t i = 0; i < count; i++)
    beyond |= levels[i] > (uint32_t)highest;
  return !beyond;
}

static uint32_t mark_nulls(const uint32_t *restrict levels, uint32_t highest, uint32_t count,
                           struct leaf_output *output) {
  uint32_t present = 0;
  for (uint32_t i = 0; i < count; i++)
    present += levels[i] == highest;
  if (present == count)
    return count;
  buffer_append_zeros(&output->nulls, output->count - output->nulls.length);
  uint8_t *restrict nulls = buffer_extend(&output->nulls, count);
  for (uint32_t i = 0; nulls && i < count; i++)
    nulls[i] = levels[i] != highest;
  return present;
}

static bool read_presence(struct leaf *leaf, struct leaf_output *output, uint32_t count,
                          uint32_t *present) {
  const struct parquet_node *node = leaf->node;
  uint32_t room[PARQUET_STEP], *levels = output->definitions ? output->definitions : room;
  uint32_t highest = (uint32_t)node->definition_level;
  *present = count;
  if ((output->repetitions || node->repetition_level > 0) &&
      !read_levels(&leaf->repetitions, node->repetition_level,
                   output->repetitions ? output->repetitions : room, count))
    return false;
  if (output->definitions || (highest > 0 && !hybrid_pass(&leaf->definitions, highest, count))) {
    if (!read_levels(&leaf->definitions, node->definition_level, levels, count))
      return false;
    *present = mark_nulls(levels, highest, count, output);
  }
  if (*present == count && output->nulls.length > 0)
    buffer_append_zeros(&output->nulls, count);
  return true;
}

static bool out_of_memory(const struct leaf_output *output) {
  return output->slots.failed || output->nulls.failed || output->bytes.failed ||
         output->dictionary.failed;
}

static int read_entries(struct leaf *leaf, int64_t most, struct leaf_output *output,
                        struct error *error) {
  int64_t left = leaf->position.page_entry + leaf->header.entries - leaf->position.entry;
  left = left < most ? left : most;
  uint32_t count = left < PARQUET_STEP ? (uint32_t)left : PARQUET_STEP, present;
  count = prepare_output(leaf, output, count);
  if (!read_presence(leaf, output, count, &present))
    return corrupt("page's levels", error);
  bool valid = !out_of_memory(output) && read_slots(leaf, output, present, count);
  if (out_of_memory(output))
    return error_no_memory(error);
  if (!valid)
    return corrupt("page's values", error);
  output->count += count;
  leaf->position.entry += count;
  return SQLITE_OK;
}

/* Pages */

/* `bytes` is the levels' size where the header has it. */
static bool start_levels(const struct page_header *header, int encoding, int64_t bytes, int highest,
                         const unsigned char **at, const unsigned char *end,
                         struct hybrid_decoder *decoder) {
  int width = highest > 0 ? 32 - __builtin_clz((unsigned)highest) : 0;
  bool measured = header->type == PARQUET_DATA_PAGE_V2 || width == 0;
  if (!measured && encoding != PARQUET_BIT_PACKED)
    return encoding == PARQUET_RLE && hybrid_start_measured(decoder, at, end, width);
  if (!measured)
    bytes = ((int64_t)header->entries * width + 7) / 8;
  if (bytes > end - *at)
    return false;
  if (measured)
    hybrid_start(decoder, *at, *at + bytes, width);
  else
    hybrid_start_packed(decoder, *at, *at + bytes, width, RUN_PACKED_BACKWARD);
  *at += bytes;
  return true;
}

static int start_decoders(struct leaf *leaf, struct error *error) {
  const struct page_header *header = &leaf->header;
  const unsigned char *at = leaf->page.bytes, *end = at + header->expanded_bytes;
  if (!start_levels(header, header->repetition_encoding, header->repetition_bytes,
                    leaf->node->repetition_level, &at, end, &leaf->repetitions) ||
      !start_levels(header, header->definition_encoding, header->definition_bytes,
                    leaf->node->definition_level, &at, end, &leaf->definitions))
    return corrupt("page's levels", error);
  if (!uses_dictionary(leaf))
    return value_decoder_start(&leaf->values, leaf->node, header->encoding, at, end, error);
  if (!hybrid_start_indexes(&leaf->indexes, at, end))
    return corrupt("page's values", error);
  return leaf->dictionary.loaded ? SQLITE_OK : load_dictionary(leaf, error);
}

/* Moves the position to the page that holds its entry, and reads that page's header. */
static int find_page(struct leaf *leaf, struct error *error) {
  struct leaf_position *position = &leaf->position;
  if (leaf->extent->unavailable)
    return error_set(error, SQLITE_ERROR, "%s", leaf->extent->unavailable);
  for (;;) {
    struct page_header *header = &leaf->header;
    int status = page_read_header(leaf->input, position->page, header, error);
    if (status != SQLITE_OK)
      return status;
    int64_t next_entry = position->page_entry + (page_has_rows(header) ? header->entries : 0);
    if (!page_fits_extent(header, position->page, next_entry, leaf->extent))
      return error_set(error, SQLITE_ERROR, "the pages are corrupt: they do not fit the footer");
    if (position->entry < next_entry)
      return SQLITE_OK;
    *position = (struct leaf_position){header->end, next_entry, position->entry};
  }
}

/* Decodes and drops the page's entries before `wanted`. */
static int pass_entries(struct leaf *leaf, int64_t wanted, struct error *error) {
  struct leaf_output unwanted = {.room = SKIP_ROOM};
  int status = SQLITE_OK;
  while (status == SQLITE_OK && leaf->position.entry < wanted) {
    leaf_output_clear(&unwanted);
    unwanted.coded = uses_dictionary(leaf);
    status = read_entries(leaf, wanted - leaf->position.entry, &unwanted, error);
  }
  leaf_output_free(&unwanted);
  leaf->position.entry = wanted;
  leaf->loaded = status == SQLITE_OK;
  return status;
}

static int load_page(struct leaf *leaf, struct error *error) {
  int status = find_page(leaf, error);
  if (status == SQLITE_OK)
    status = page_read_body(leaf->input, &leaf->header, leaf->extent->codec, &leaf->page, error);
  if (status == SQLITE_OK)
    status = start_decoders(leaf, error);
  if (status != SQLITE_OK)
    return status;
  int64_t wanted = leaf->position.entry;
  leaf->position.entry = leaf->position.page_entry;
  return pass_entries(leaf, wanted, error);
}

int leaf_skip(struct leaf *leaf, int64_t entries, struct error *error) {
  int64_t wanted = leaf->position.entry + entries;
  if (leaf->loaded && wanted < leaf->position.page_entry + leaf->header.entries)
    return pass_entries(leaf, wanted, error) ? leaf_locate_error(leaf, error) : SQLITE_OK;
  leaf->position.entry = wanted;
  leaf->loaded = false;
  return SQLITE_OK;
}

int leaf_read_dictionary(struct leaf *leaf, struct leaf_output *output, struct error *error) {
  if (!leaf->dictionary.loaded && load_dictionary(leaf, error) != SQLITE_OK)
    return leaf_locate_error(leaf, error);
  copy_dictionary(leaf, &output->slots, &output->bytes);
  output->count = leaf->dictionary.count;
  return out_of_memory(output) ? error_no_memory(error) : SQLITE_OK;
}

int leaf_read(struct leaf *leaf, uint32_t most, struct leaf_output *output, struct error *error) {
  struct leaf_position *position = &leaf->position;
  if (leaf->loaded && position->entry == position->page_entry + leaf->header.entries)
    leaf_seek(leaf, (struct leaf_position){leaf->header.end, position->entry, position->entry});
  int status = leaf->loaded ? SQLITE_OK : load_page(leaf, error);
  if (status == SQLITE_OK)
    status = read_entries(leaf, most, output, error);
  return status == SQLITE_OK ? SQLITE_OK : leaf_locate_error(leaf, error);
}
