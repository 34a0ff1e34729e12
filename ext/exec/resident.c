/* A note in the host cache tells, for each piece of a column, which buffer received it last. A
 * batch that is not on the device is put together there from those buffers, and only the pieces
 * that are in none are uploaded. The new buffer then takes the old ones' place. */
#include "exec/resident.h"

#include "column/key_rows.h"
#include "column/opened_layout.h"
#include "exec/recode.h"
#include "exec/upload.h"

#include <stdlib.h>
#include <string.h>

/* To upload fewer bytes is quicker than to find a kernel. */
enum {
  LEAST_REUSED_BYTES = 1 << 15
};

struct placement {
  struct hash buffer, source;
  struct batch_place place;
  struct layout layout; /* its `values` may be gone; `identity` finds them */
};

/* Consecutive pieces that come from one buffer. */
struct piece_run {
  int first, end;
  struct placement from;
  struct device_buffer *buffer; /* NULL if they have to be uploaded */
  struct dictionary *dictionary;
};

struct request {
  struct upload column;
  struct batch_map map;
  struct piece_run *runs;
  int run_count;
};

static struct hash column_key(struct hash content, const struct layout *layout) {
  return form_key(content, layout->column, layout_opened(layout)->form);
}

struct hash resident_key(const struct batch *batch, const struct layout *layout) {
  struct hash settled = layout_opened(layout)->settled_identity;
  bool is_settled = !batch->has_fresh && !hash_equal(settled, (struct hash){0});
  struct hash content[] = {batch->identity,
                           is_settled ? settled : layout->identity,
                           {.low = (uint64_t)layout->packed_bits}};
  return column_key(hash_bytes(content, sizeof content), layout);
}

static struct hash placement_key(const struct source *source, struct piece piece,
                                 const struct layout *layout) {
  return column_key(
      cache_key(piece_identity(source, piece), "placement", layout->whole ? layout->shift : -1),
      layout);
}

static bool read_placement(const struct request *request, struct piece piece,
                           struct placement *placement) {
  return cache_read_note(placement_key(request->column.source, piece, request->column.layout),
                         placement, sizeof *placement);
}

static struct hash host_key(const struct batch *batch, const struct layout *layout) {
  return cache_key(resident_key(batch, layout), "host", 0);
}

/* Streamed batches get buffers of few sizes, so that each can take over its forerunner's. */
static int upload(struct request *request, struct device_buffer **buffer, struct error *error) {
  size_t bytes, capacity = 1;
  int status = upload_size(&request->column, &bytes, error);
  if (status != SQLITE_OK)
    return status;
  struct device_buffer *host = device_buffer_find(
      request->column.queue, host_key(request->column.batch, request->column.layout));
  if (host) {
    status = device_buffer_fetch(request->column.queue, host, 0, bytes, bytes, buffer, error);
    device_buffer_release(host);
    return status;
  }
  while (capacity < bytes)
    capacity *= 2;
  status = device_buffer_reserve(request->column.queue,
                                 request->column.batch->streamed ? capacity : bytes, buffer, error);
  if (status == SQLITE_OK)
    status = upload_into(&request->column, *buffer, bytes, error);
  return device_buffer_seal(request->column.queue, status, buffer, error);
}

static int64_t run_rows(const struct request *request, const struct piece_run *run) {
  return request->map.places[run->end].row - request->map.places[run->first].row;
}

static size_t run_text_bytes(const struct request *request, const struct piece_run *run) {
  return request->map.places[run->end].byte - request->map.places[run->first].byte;
}

static void find_runs(struct request *request) {
  struct piece_run *run = NULL;
  for (int i = 0; i < request->map.count; i++) {
    struct placement from;
    if (!read_placement(request, request->map.pieces[i], &from))
      from = (struct placement){0};
    bool continues =
        run && hash_equal(from.buffer, run->from.buffer) &&
        (from.layout.width == 0 || from.place.row == run->from.place.row + run_rows(request, run));
    if (!continues) {
      run = &request->runs[request->run_count++];
      *run = (struct piece_run){.first = i, .from = from};
    }
    run->end = i + 1;
  }
}

/* Returns how many bytes that saves uploading. */
static size_t hold_run(struct request *request, struct piece_run *run) {
  const struct layout *old = &run->from.layout;
  if (old->width == 0 || (old->kind == LAYOUT_DICTIONARY &&
                          !hash_equal(old->identity, request->column.layout->identity) &&
                          !(run->dictionary = dictionary_find(old->identity))))
    return 0;
  if (!recode_pays(request->column.queue,
                   (struct codes_at){.layout = old, .dictionary = run->dictionary},
                   request->column.layout, run_rows(request, run)))
    return 0;
  run->buffer = device_buffer_find(request->column.queue, run->from.buffer);
  size_t bytes =
      upload_code_bytes(&request->column, run_rows(request, run)) + run_text_bytes(request, run);
  return run->buffer ? bytes : 0;
}

static void release_runs(struct request *request) {
  for (int i = 0; i < request->run_count; i++) {
    device_buffer_release(request->runs[i].buffer);
    cache_release(request->runs[i].dictionary);
    request->runs[i].buffer = NULL;
    request->runs[i].dictionary = NULL;
  }
}

static int upload_run(const struct request *request, struct piece_run *run, struct error *error) {
  struct batch rows = {.first_row =
                           request->column.batch->first_row + request->map.places[run->first].row,
                       .rows = run_rows(request, run)};
  struct request part = {
      .column = {request->column.queue, request->column.source, &rows, request->column.layout}};
  run->from =
      (struct placement){.place.byte = batch_text_start(&rows), .layout = *request->column.layout};
  return upload(&part, &run->buffer, error);
}

/* Offsets are moved as if they were integers whose base changes. */
static int move_text(const struct request *request, const struct piece_run *run,
                     struct device_buffer *buffer, struct error *error) {
  struct batch_place from = run->from.place, to = request->map.places[run->first];
  struct layout new = {.width = 8, .high = UINT64_MAX}, old = new;
  old.base = (int64_t)(to.byte - from.byte);
  old.identity.low = (uint64_t)old.base;
  int status = recode_rows(
      request->column.queue, (struct codes_at){run->buffer, &old, .row = from.row + 1},
      (struct codes_at){buffer, &new, .row = to.row + 1}, run_rows(request, run), error);
  size_t bytes = run_text_bytes(request, run);
  if (status != SQLITE_OK || bytes == 0)
    return status;
  return queue_copy(request->column.queue, buffer, to.byte, run->buffer, from.byte, bytes, error);
}

static int move_run(const struct request *request, struct piece_run *run,
                    struct device_buffer *buffer, struct error *error) {
  int status = run->buffer ? SQLITE_OK : upload_run(request, run, error);
  if (status != SQLITE_OK)
    return status;
  if (request->column.layout->kind == LAYOUT_TEXT)
    return move_text(request, run, buffer, error);
  struct codes_at from = {run->buffer, &run->from.layout, run->from.place.row, run->dictionary};
  struct codes_at to = {buffer, request->column.layout, .row = request->map.places[run->first].row};
  return recode_rows(request->column.queue, from, to, run_rows(request, run), error);
}

static int assemble(struct request *request, struct device_buffer **buffer, struct error *error) {
  int status = device_buffer_create(request->column.queue, request->map.bytes, buffer, error);
  if (status == SQLITE_OK)
    status = upload_padding(&request->column, &request->map, *buffer, error);
  for (int i = 0; i < request->run_count && status == SQLITE_OK; i++)
    status = move_run(request, &request->runs[i], *buffer, error);
  return device_buffer_seal(request->column.queue, status, buffer, error);
}

/* An old buffer stays if the next batch will want it, or if this same content made it, for another
 * division into batches. */
static void forget_old_buffers(const struct request *request) {
  const struct source *source = request->column.source;
  struct batch rest = {.first_row = request->column.batch->first_row + request->column.batch->rows};
  rest.rows = source->rows - rest.first_row;
  struct placement next;
  if (rest.rows == 0 || !read_placement(request, batch_piece_at(source, &rest, 0), &next))
    next = (struct placement){0};
  for (int i = 0; i < request->run_count; i++) {
    const struct placement *from = &request->runs[i].from;
    if (!hash_equal(from->buffer, next.buffer) &&
        !hash_equal(from->source, source->state->identity))
      device_buffer_forget(from->buffer);
  }
}

static void write_placements(const struct request *request, struct hash key) {
  for (int i = 0; i < request->map.count; i++) {
    struct placement placement = {key, request->column.source->state->identity,
                                  request->map.places[i], *request->column.layout};
    cache_write_note(
        placement_key(request->column.source, request->map.pieces[i], request->column.layout),
        &placement, sizeof placement);
  }
}

static int load_settled(struct request *request, struct hash key, struct device_buffer **buffer,
                        struct error *error) {
  int status = upload_map(&request->column, &request->map, error);
  if (status != SQLITE_OK)
    return status;
  request->runs = calloc((size_t)request->map.count + 1, sizeof *request->runs);
  if (!request->runs)
    return error_no_memory(error);
  find_runs(request);
  size_t reused = 0;
  for (int i = 0; i < request->run_count; i++)
    reused += hold_run(request, &request->runs[i]);
  status = reused >= LEAST_REUSED_BYTES ? assemble(request, buffer, error) : DEVICE_FULL;
  release_runs(request);
  if (status == DEVICE_FULL)
    status = upload(request, buffer, error);
  if (status == SQLITE_OK) {
    forget_old_buffers(request);
    write_placements(request, key);
  }
  return status;
}

struct fleeting {
  struct arena *arena;
  struct hash key;
};

static void forget(void *key) {
  device_buffer_forget(*(struct hash *)key);
}

static void defer_forgetting(void *context) {
  struct fleeting *fleeting = context;
  arena_defer(fleeting->arena, forget,
              arena_copy(fleeting->arena, &fleeting->key, sizeof fleeting->key));
}

/* What the next write will outdate is cached only as long as the source lives. */
static void keep_with_source(struct source *source, struct device_buffer *buffer, struct hash key) {
  struct fleeting fleeting = {&source->state->arena, key};
  struct error ignored;
  if (arena_run(fleeting.arena, defer_forgetting, &fleeting, &ignored) == SQLITE_OK)
    device_buffer_keep(buffer, key);
}

static bool is_fleeting(const struct source *source, const struct batch *batch) {
  return source->transient || batch->fresh;
}

static int keep(struct request *request, int status, struct device_buffer **buffer,
                struct hash key) {
  if (status != SQLITE_OK)
    *buffer = NULL;
  else if (is_fleeting(request->column.source, request->column.batch))
    keep_with_source(request->column.source, *buffer, key);
  else
    device_buffer_keep(*buffer, key);
  return status;
}

int resident_column(struct queue *queue, struct source *source, const struct batch *batch,
                    const struct layout *layout, struct device_buffer **buffer,
                    struct error *error) {
  if (layout_opened(layout)->is_held && batch->rows == source->rows &&
      (*buffer = source->methods->lend_codes(source, layout->column, queue_traits(queue))))
    return SQLITE_OK;
  struct hash key = resident_key(batch, layout);
  if ((*buffer = device_buffer_find(queue, key)))
    return SQLITE_OK;
  struct request request = {.column = {queue, source, batch, layout}};
  int status = is_fleeting(source, batch) || batch->streamed || layout->finer
                   ? upload(&request, buffer, error)
                   : load_settled(&request, key, buffer, error);
  batch_map_free(&request.map);
  free(request.runs);
  if (queue_traits(queue)->is_gpu)
    device_buffer_forget(key); /* the built-in device's copy */
  return keep(&request, status, buffer, key);
}

int resident_in_host(struct queue *queue, struct source *source, const struct batch *batch,
                     const struct layout *layout, struct device_buffer **buffer,
                     struct error *error) {
  struct hash key = host_key(batch, layout);
  if ((*buffer = device_buffer_find(queue, key)))
    return SQLITE_OK;
  struct request request = {.column = {queue, source, batch, layout}};
  int status = upload_to_host(&request.column, buffer, error);
  return keep(&request, status, buffer, key);
}

int resident_dead(struct queue *queue, struct source *source, const struct batch *batch,
                  struct device_buffer **buffer, struct error *error) {
  struct hash key = cache_key(batch->dead_identity, "dead", 0);
  if ((*buffer = device_buffer_find(queue, key)))
    return SQLITE_OK;
  size_t count = (size_t)batch_padded_rows(batch) / 64;
  uint64_t *words = malloc(count * sizeof *words);
  if (!words)
    return error_no_memory(error);
  batch_fill_dead(source, batch, words);
  int status = upload_bitmap(queue, words, count, buffer, error);
  free(words);
  if (status == SQLITE_OK)
    keep_with_source(source, *buffer, key);
  else
    *buffer = NULL;
  return status;
}

static int fill_key_rows(void *context, void *memory, struct error *error) {
  const struct request *request = context;
  return key_rows_fill(request->column.source, request->column.layout, memory, error);
}

/* It takes the place of the one that was made before the last write. */
int resident_key_rows(struct queue *queue, struct source *source, const struct batch *batch,
                      const struct layout *layout, struct device_buffer **buffer,
                      struct error *error) {
  struct hash key = hash_extend(resident_key(batch, layout),
                                (uint64_t[]){layout->low, layout->high}, sizeof(uint64_t[2]));
  if ((*buffer = device_buffer_find(queue, key)))
    return SQLITE_OK;
  struct hash latest = column_key(cache_key(source->parts[0].identity, "key rows", 0), layout), old;
  if (cache_read_note(latest, &old, sizeof old))
    device_buffer_forget(old);
  cache_write_note(latest, &key, sizeof key);
  struct request request = {.column = {queue, source, batch, layout}};
  int status = device_buffer_load(queue, key_rows_count(layout) * sizeof(uint64_t), fill_key_rows,
                                  &request, buffer, error);
  return keep(&request, status, buffer, key);
}

static bool has_part_at(const struct source *source, int64_t row, struct hash identity) {
  return row < source->rows &&
         hash_equal(source->parts[source_part_of_row(source, row)].identity, identity);
}

static bool lives_on(const struct source *old, const struct batch *batch,
                     const struct source *new) {
  const int64_t *first_rows = old->state->first_rows;
  for (int part = source_part_of_row(old, batch->first_row);
       part < old->part_count && first_rows[part] < batch->first_row + batch->rows; part++)
    if (has_part_at(new, first_rows[part], old->parts[part].identity))
      return true;
  return false;
}

static void forget_batch(const struct source *source, const struct batch *batch) {
  for (int column = COLUMN_ROWID; column < source->column_count; column++) {
    const struct opened_layout *whole = source->state->columns[column].layouts;
    for (; whole; whole = whole->next) {
      device_buffer_forget(resident_key(batch, &whole->layout));
      device_buffer_forget(host_key(batch, &whole->layout));
      for (const struct opened_layout *split = whole->splits; split; split = split->next)
        device_buffer_forget(resident_key(batch, &split->layout));
    }
  }
}

void resident_forget_replaced(const struct source *old, struct source *new) {
  struct error ignored; /* what stays is evicted in its turn */
  if (!old->state || source_prepare(new, &ignored) != SQLITE_OK)
    return;
  for (const struct division *way = old->state->divisions; way; way = way->next)
    for (const struct batch *batch = way->batches; batch < way->batches + way->count; batch++)
      if (!lives_on(old, batch, new))
        forget_batch(old, batch);
}

/* Raises the amount to that of the division of which most is cached. */
static void count_layout(const struct source *source, const struct layout *layout, bool builtin,
                         bool host, struct amount *most) {
  for (const struct division *way = source->state->divisions; way; way = way->next) {
    struct amount found = {0};
    for (const struct batch *batch = way->batches; batch < way->batches + way->count; batch++) {
      size_t size =
          device_buffer_cached_bytes(builtin, (host ? host_key : resident_key)(batch, layout));
      found.rows += size > 0 ? batch->rows : 0;
      found.bytes += (int64_t)size;
    }
    if (found.rows > most->rows)
      *most = found;
  }
}

struct amounts resident_amounts(const struct source *source, int column, bool builtin) {
  struct amounts amounts = {0};
  const struct opened_layout *whole = source->state ? source->state->columns[column].layouts : NULL;
  for (; whole; whole = whole->next) {
    count_layout(source, &whole->layout, builtin, false, &amounts.device);
    count_layout(source, &whole->layout, builtin, true, &amounts.host);
    for (const struct opened_layout *split = whole->splits; split; split = split->next)
      count_layout(source, &split->layout, builtin, false,
                   split->layout.finer ? &amounts.further : &amounts.leading);
  }
  return amounts;
}
