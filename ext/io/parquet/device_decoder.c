/* Pages go to the device in waves, of half of pass_bytes each. While the kernels work on one, all
 * cores read the next, and a second queue uploads it a slice at a time. */
#include "io/parquet/device_decoder.h"

#include "base/parallel.h"
#include "kernels.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum {
  SLICE_BYTES = 16 << 20, /* of pinned memory */
  MOST_WAVE_BYTES = 1 << 30,
  MOST_GROUP_SIZE = 512,
  LOCAL_BYTES_AN_ITEM = 4 * EXPANDED_AN_ITEM + 16,
  SOURCE_PARTS = 7,
  LAUNCHES_A_WAVE = 3
};

/* The program */

struct source_text {
  char prelude[48];
  const char *texts[SOURCE_PARTS];
  struct program_parts parts;
};

static size_t group_size(const struct device_traits *device) {
  size_t size = MOST_GROUP_SIZE;
  while (size > 1 &&
         (size > (size_t)device->group_size || size * LOCAL_BYTES_AN_ITEM > device->local_bytes))
    size /= 2;
  return size;
}

static void write_source(const struct queue *queue, struct source_text *text) {
  *text = (struct source_text){
      .texts = {text->prelude, kernel_standalone_codes, kernel_parquet_format, kernel_parquet_page,
                kernel_parquet_group, kernel_parquet_expand, kernel_parquet_decode}};
  (void)snprintf(text->prelude, sizeof text->prelude, "#define GROUP_SIZE %zu\n",
                 group_size(queue_traits(queue)));
  text->parts = (struct program_parts){text->texts, SOURCE_PARTS,
                                       hash_bytes(text->prelude, strlen(text->prelude))};
  for (int i = 1; i < SOURCE_PARTS; i++)
    text->parts.key = hash_extend(text->parts.key, text->texts[i], KERNEL_STAMP_BYTES);
}

/* The program is held for good, so it is not evicted, and a build that failed is not repeated. */
bool device_decoder_is_ready(struct queue *queue) {
  static atomic_flag started = ATOMIC_FLAG_INIT;
  static struct program *held;
  struct source_text text;
  struct error ignored;
  write_source(queue, &text);
  if (!atomic_flag_test_and_set(&started) &&
      program_open_parts(queue, &text.parts, &held, &ignored) != SQLITE_OK)
    atomic_flag_clear(&started);
  return program_is_built(text.parts.key);
}

/* Reading */

struct decoder {
  const struct column_load *load;
  struct stretches stretches;
  struct program *program;
  struct queue *uploads;
  struct device_buffer *failed;
  struct page_budget budget;
  struct page_input inputs[PARALLEL_LIMIT]; /* of each thread; without a file, it has none open */
  size_t wave_limit;

  /* The wave: first what is sent, and then what kernels make. */
  struct buffer sendings, pages; /* of struct sending and of struct wave_page */
  size_t sent_bytes, made_bytes;
  const struct stretch *table_stretch; /* whose dictionary is the wave's latest */
  uint32_t table, table_count;
};

struct sending {
  const struct listed_page *listed;
  size_t place;
};

static int close_input(struct page_input *input, struct error *error) {
  if (!input->file)
    return SQLITE_OK;
  int status = parquet_file_verify(input->file, input->descriptor, error);
  close(input->descriptor);
  input->file = NULL;
  return status;
}

static int open_input(struct decoder *decoder, int worker, const struct parquet_file *file,
                      struct error *error) {
  struct page_input *input = &decoder->inputs[worker];
  if (worker == 0 && connection_interrupted(decoder->stretches.connection))
    return error_set(error, SQLITE_INTERRUPT, "interrupted");
  if (input->file == file)
    return SQLITE_OK;
  int status = close_input(input, error);
  if (status == SQLITE_OK)
    status = parquet_file_descriptor(file, &input->descriptor, error);
  input->file = status == SQLITE_OK ? file : NULL;
  input->budget = &decoder->budget;
  return status;
}

static int list_stretch(void *context, int64_t index, int worker, struct error *error) {
  struct decoder *decoder = context;
  struct stretch *stretch = &decoder->stretches.items[index];
  int status = open_input(decoder, worker, stretch->file, error);
  return status == SQLITE_OK
             ? stretch_list_pages(stretch, decoder->load->layout, &decoder->inputs[worker], error)
             : status;
}

struct slice {
  struct decoder *decoder;
  const struct sending *first, *end;
  unsigned char *memory;
};

static int read_sending(void *context, int64_t index, int worker, struct error *error) {
  const struct slice *slice = context;
  struct decoder *decoder = slice->decoder;
  const struct sending *sending = slice->first + index;
  int status = open_input(decoder, worker, sending->listed->stretch->file, error);
  if (status != SQLITE_OK)
    return status;
  page_budget_enter(&decoder->budget);
  status = listed_page_read(sending->listed, decoder->load->layout, &decoder->inputs[worker],
                            slice->memory + (sending->place - slice->first->place), error);
  page_budget_leave(&decoder->budget);
  return status;
}

static int read_slice(void *context, void *memory, struct error *error) {
  struct slice *slice = context;
  slice->memory = memory;
  return parallel_for(slice->end - slice->first, read_sending, slice, error);
}

static size_t end_of(const struct sending *sending) {
  return sending->place + sending->listed->sent_bytes;
}

static int upload_wave(struct decoder *decoder, struct device_buffer **wave, struct error *error) {
  const struct sending *next = (const struct sending *)decoder->sendings.bytes;
  const struct sending *end = next + decoder->sendings.length / sizeof *next;
  int status = SQLITE_OK;
  while (next < end && status == SQLITE_OK) {
    struct slice slice = {decoder, .first = next++};
    size_t place = slice.first->place;
    while (next < end && end_of(next) - place <= SLICE_BYTES)
      next++;
    slice.end = next;
    status = device_buffer_fill(decoder->uploads, *wave, place, end_of(next - 1) - place,
                                (struct filler){read_slice, &slice}, error);
  }
  return device_buffer_seal(decoder->uploads, status, wave, error);
}

/* Waves */

static int launch(struct decoder *decoder, const char *kernel, const struct argument *arguments,
                  int count, struct error *error) {
  struct queue *queue = decoder->load->queue;
  struct grid grid = {decoder->pages.length / sizeof(struct wave_page),
                      group_size(queue_traits(queue)), false};
  return queue_launch(queue, decoder->program, kernel, arguments, count, grid, error);
}

static int launch_wave(struct decoder *decoder, struct device_buffer *wave,
                       struct device_buffer *pages, struct error *error) {
  const struct column_load *load = decoder->load;
  struct argument arguments[] = {{.buffer = wave},
                                 {.buffer = pages},
                                 {.buffer = decoder->failed},
                                 {.buffer = load->buffer},
                                 {.bits = (uint64_t)load->batch->rows},
                                 {.bits = (uint64_t)load->layout->width},
                                 {.bits = (uint64_t)load->layout->base},
                                 {0}};
  int status =
      queue_write(load->queue, pages, 0, decoder->pages.bytes, decoder->pages.length, error);
  if (status == SQLITE_OK)
    status = launch(decoder, "expand", arguments, 3, error);
  for (int prepares = 1; prepares >= 0 && status == SQLITE_OK; prepares--) {
    arguments[COUNT_OF(arguments) - 1].bits = (uint64_t)prepares;
    status = launch(decoder, "decode", arguments, COUNT_OF(arguments), error);
  }
  queue_submit(load->queue);
  return status;
}

/* What kernels make was placed from the start of its own region. */
static void place_made(struct decoder *decoder) {
  struct wave_page *pages = (struct wave_page *)decoder->pages.bytes;
  uint32_t start = (uint32_t)decoder->sent_bytes;
  for (size_t i = 0; i < decoder->pages.length / sizeof *pages; i++) {
    pages[i].body += pages[i].codec != PAGE_STORED ? start : 0;
    pages[i].table += pages[i].form != WORD_NONE ? start : 0;
    pages[i].map += pages[i].map ? start : 0;
  }
}

/* Buffers of few sizes can be used again. */
static size_t wave_capacity(const struct decoder *decoder) {
  size_t bytes = decoder->sent_bytes + decoder->made_bytes, capacity = decoder->wave_limit;
  while (capacity / 2 >= bytes)
    capacity /= 2;
  return capacity > bytes ? capacity : bytes;
}

static void start_wave(struct decoder *decoder) {
  decoder->sendings.length = decoder->pages.length = decoder->sent_bytes = 0;
  decoder->made_bytes = PAGE_SLACK; /* so that no map has the place 0 */
  decoder->table_stretch = NULL;
}

static int run_wave(struct decoder *decoder, struct error *error) {
  struct queue *queue = decoder->load->queue;
  struct device_buffer *wave = NULL, *pages = NULL;
  if (decoder->sendings.failed || decoder->pages.failed)
    return error_no_memory(error);
  place_made(decoder);
  int status = device_buffer_reserve(queue, wave_capacity(decoder), &wave, error);
  if (status == SQLITE_OK)
    status = upload_wave(decoder, &wave, error);
  if (status == SQLITE_OK) /* the wave before this one gives its memory to the next */
    status = queue_finish(queue, error);
  if (status == SQLITE_OK)
    status = device_buffer_create(queue, decoder->pages.length, &pages, error);
  if (status == SQLITE_OK)
    status = launch_wave(decoder, wave, pages, error);
  device_buffer_release(wave);
  device_buffer_release(pages);
  start_wave(decoder);
  return status;
}

static uint32_t take_room(size_t *used, size_t bytes) {
  uint32_t place = (uint32_t)*used;
  *used += (bytes + 7) / 8 * 8 + PAGE_SLACK;
  return place;
}

static bool needs_map(const struct listed_page *listed) {
  return listed->page.levels != LEVELS_NONE && stretch_extent(listed->stretch)->null_count != 0;
}

/* The most that add_page() takes. */
static size_t room_for(const struct listed_page *listed) {
  const struct wave_page *page = &listed->page;
  size_t entry_bytes =
      page->is_dictionary ? sizeof(uint64_t) : needs_map(listed) * sizeof(uint32_t);
  return listed->sent_bytes + (page->codec != PAGE_STORED) * page->body_bytes +
         page->entries * entry_bytes + 3 * (PAGE_SLACK + 8);
}

static void add_page(struct decoder *decoder, const struct listed_page *listed) {
  struct wave_page page = listed->page;
  struct sending sending = {listed, take_room(&decoder->sent_bytes, listed->sent_bytes)};
  buffer_append(&decoder->sendings, &sending, sizeof sending);
  if (page.is_dictionary) {
    size_t bytes = (size_t)page.entries * decoder->load->layout->width;
    decoder->table =
        page.form == WORD_NONE ? (uint32_t)sending.place : take_room(&decoder->made_bytes, bytes);
    decoder->table_count = page.entries;
    decoder->table_stretch = listed->stretch;
  }
  if (page.is_dictionary && page.form == WORD_NONE)
    return;
  page.table = decoder->table;
  page.table_count = decoder->table_stretch == listed->stretch ? decoder->table_count : 0;
  page.body = page.stored = (uint32_t)end_of(&sending) - page.stored_bytes;
  page.apart = page.stored - page.apart_bytes;
  if (page.codec != PAGE_STORED) {
    page.body = take_room(&decoder->made_bytes, page.body_bytes);
    decoder->stretches.costs->kernels.decompressed_bytes += page.body_bytes;
  }
  if (needs_map(listed))
    page.map = take_room(&decoder->made_bytes, page.entries * sizeof(uint32_t));
  buffer_append(&decoder->pages, &page, sizeof page);
}

/* Each wave has its own copy of a dictionary. */
static int add_stretch(struct decoder *decoder, const struct stretch *stretch,
                       struct error *error) {
  const struct listed_page *first = (const struct listed_page *)stretch->pages.bytes;
  const struct listed_page *end = first + stretch->pages.length / sizeof *first;
  int status = SQLITE_OK;
  for (const struct listed_page *listed = first + first->page.is_dictionary;
       listed < end && status == SQLITE_OK; listed++) {
    bool needs_table = listed->page.values == VALUES_INDEXES && first->page.is_dictionary;
    size_t room =
        room_for(listed) + (needs_table && decoder->table_stretch != stretch ? room_for(first) : 0);
    if (decoder->pages.length > 0 &&
        decoder->sent_bytes + decoder->made_bytes + room > decoder->wave_limit)
      status = run_wave(decoder, error);
    if (needs_table && decoder->table_stretch != stretch)
      add_page(decoder, first);
    add_page(decoder, listed);
  }
  return status;
}

/* A GPU is half idle with fewer than some hundreds of pages, for which the default has no room. */
static size_t wave_limit(const struct device_traits *device, int64_t pass_bytes) {
  size_t limit = MOST_WAVE_BYTES;
  if (device->is_gpu && !device->host_memory && pass_bytes == DEFAULT_PASS_BYTES)
    pass_bytes = INT64_MAX;
  while (limit > 1 && (limit > (size_t)pass_bytes / 2 || limit > device->memory_limit / 16 ||
                       limit > device->largest_buffer))
    limit /= 2;
  return limit;
}

static int open_decoder(struct decoder *decoder, struct error *error) {
  static const uint64_t zeros[BATCH_PADDING];
  const struct column_load *load = decoder->load;
  size_t used = (size_t)load->batch->rows * load->layout->width;
  struct source_text text;
  write_source(load->queue, &text);
  int status = program_open_parts(load->queue, &text.parts, &decoder->program, error);
  if (status == SQLITE_OK)
    status = queue_open_beside(load->queue, &decoder->uploads, error);
  if (status == SQLITE_OK)
    status = device_buffer_create(load->queue, sizeof(uint32_t), &decoder->failed, error);
  if (status == SQLITE_OK)
    status = queue_write(load->queue, decoder->failed, 0, zeros, sizeof(uint32_t), error);
  if (status == SQLITE_OK)
    status = queue_write(load->queue, load->buffer, used, zeros, load->bytes - used, error);
  return status;
}

static int run_waves(struct decoder *decoder, struct error *error) {
  uint32_t failed = 0;
  int status = SQLITE_OK;
  start_wave(decoder);
  for (int i = 0; i < decoder->stretches.count && status == SQLITE_OK; i++)
    status = add_stretch(decoder, &decoder->stretches.items[i], error);
  if (status == SQLITE_OK)
    status = run_wave(decoder, error);
  if (status == SQLITE_OK)
    status = queue_read(decoder->load->queue, decoder->failed, 0, &failed, sizeof failed, error);
  return status == SQLITE_OK && failed ? SIEVE_DECLINED : status;
}

/* Returns `status`, unless a file has changed. */
static int close_decoder(struct decoder *decoder, int status, struct error *error) {
  for (int i = 0; i < PARALLEL_LIMIT; i++) {
    struct error change;
    if (close_input(&decoder->inputs[i], &change) != SQLITE_OK && status == SQLITE_OK)
      status = (*error = change).code;
    read_costs_add(&decoder->stretches.costs->host, &decoder->inputs[i].costs);
  }
  for (int i = 0; i < decoder->stretches.count; i++)
    buffer_free(&decoder->stretches.items[i].pages);
  buffer_free(&decoder->sendings);
  buffer_free(&decoder->pages);
  device_buffer_release(decoder->failed);
  queue_close(decoder->uploads);
  program_release(decoder->program);
  page_budget_destroy(&decoder->budget);
  return status;
}

static void count_kernels(const struct column_load *load, int first_launch,
                          struct device_costs *costs) {
  for (int i = first_launch; i < queue_launch_count(load->queue); i += LAUNCHES_A_WAVE) {
    costs->kernels.decompress_seconds += queue_launch_seconds(load->queue, i, i + 1);
    costs->kernels.decode_seconds += queue_launch_seconds(load->queue, i + 1, i + LAUNCHES_A_WAVE);
  }
  costs->kernels.decoded_rows += load->batch->rows;
  costs->is_gpu = queue_traits(load->queue)->is_gpu;
}

int device_decode(const struct column_load *load, struct stretches stretches, struct error *error) {
  int64_t pass_bytes = stretches.connection->pass_bytes;
  struct decoder decoder = {load, stretches,
                            .wave_limit = wave_limit(queue_traits(load->queue), pass_bytes)};
  page_budget_init(&decoder.budget, pass_bytes / 2);
  int first_launch = queue_launch_count(load->queue);
  int status = parallel_for(stretches.count, list_stretch, &decoder, error);
  if (status == SQLITE_OK)
    status = open_decoder(&decoder, error);
  if (status == SQLITE_OK)
    status = run_waves(&decoder, error);
  status = close_decoder(&decoder, status, error);
  if (status == SQLITE_OK)
    count_kernels(load, first_launch, stretches.costs);
  if (status == SQLITE_OK || status == SQLITE_INTERRUPT || status == SQLITE_NOMEM)
    return status;
  status = queue_finish(load->queue, error);
  return status == SQLITE_OK ? SIEVE_DECLINED : status;
}
