#include "stats/summary.h"

#include "device/device.h"
#include "kernels.h"

#include <math.h>
#include <stdlib.h>

enum {
  GPU_GROUPS = 64,
  GROUP_SIZE = 64,
  CPU_GROUPS = 16,
  MOST_ITEMS = GPU_GROUPS * GROUP_SIZE,
  DIGIT_BITS = 8
};

/* One batch for a kernel of kernels/standalone/tally.cl. */
struct job {
  struct connection *connection;
  const char *kernel;
  struct words batch;
  uint64_t arguments[3];
  bool needs_fp64;
  size_t out_bytes;
  void *out; /* from malloc; NULL if the batch is left to the host */
  struct arena arena;
};

static bool is_interrupted(void *connection) {
  return connection_interrupted(connection);
}

static struct device_buffer *upload(struct arena *arena, struct queue *queue, const void *bytes,
                                    size_t length) {
  struct device_buffer *buffer;
  arena_check(arena, device_buffer_create(queue, length, &buffer, arena->error));
  arena_defer(arena, device_buffer_release, buffer);
  arena_check(arena, queue_write(queue, buffer, 0, bytes, length, arena->error));
  return buffer;
}

static void launch(void *context) {
  struct job *job = context;
  struct arena *arena = &job->arena;
  struct queue *queue;
  arena_check(
      arena, queue_open((struct interrupt){is_interrupted, job->connection}, &queue, arena->error));
  arena_defer(arena, queue_close, queue);
  const struct device_traits *device = queue_traits(queue);
  if (job->needs_fp64 && !device->fp64)
    arena_fail(arena, SIEVE_DECLINED, "%s has no double precision (fp64)", device->name);
  struct program *program;
  const char *source = arena_printf(arena, "%s%s%s", kernel_lib_values, kernel_lib_statistics,
                                    kernel_standalone_tally);
  arena_check(arena, program_open(queue, source, &program, arena->error));
  arena_defer(arena, program_release, program);
  struct device_buffer *out = upload(arena, queue, job->out, job->out_bytes);
  const struct argument arguments[] = {
      {.buffer = upload(arena, queue, job->batch.items, job->batch.count * sizeof(uint64_t))},
      {.bits = job->batch.count},
      {.buffer = out},
      {.bits = job->arguments[0]},
      {.bits = job->arguments[1]},
      {.bits = job->arguments[2]}};
  size_t group_size = device->group_size < GROUP_SIZE ? (size_t)device->group_size : GROUP_SIZE;
  arena_check(arena,
              queue_launch(queue, program, job->kernel, arguments, COUNT_OF(arguments),
                           device->is_gpu ? GPU_GROUPS : CPU_GROUPS, group_size, arena->error));
  arena_check(arena, queue_read(queue, out, 0, job->out, job->out_bytes, arena->error));
}

/* SQLite spends far longer on each row than C does, so a batch is not worth opening a device for,
 * nor copying to one that shares the host's cores. */
static bool pays(const struct job *job) {
  struct device_traits device;
  return job->connection->offload == OFFLOAD_AUTO && job->batch.count == TALLY_BATCH_WORDS &&
         device_is_open(&device) && !device.host_memory;
}

static int offer(struct job *job, struct error *error) {
  bool always = job->connection->offload == OFFLOAD_ALWAYS;
  job->out = NULL;
  if (job->batch.count == TALLY_BATCH_WORDS && connection_interrupted(job->connection))
    return error_set(error, SQLITE_INTERRUPT, "interrupted");
  if (!always && !pays(job))
    return SQLITE_OK;
  job->out = calloc(job->out_bytes, 1);
  int status = job->out ? arena_run(&job->arena, launch, job, error) : error_no_memory(error);
  arena_clear(&job->arena);
  if (status == SQLITE_OK)
    return status;
  free(job->out);
  job->out = NULL;
  if (status > 0)
    return status;
  return always ? error_set(error, SQLITE_ERROR, "an aggregate cannot run under offload=always: %s",
                            error->message)
                : SQLITE_OK;
}

/* Calls `merge` after each batch, to take job->out or else to do the batch itself. */
static int tally(struct job job, struct words words,
                 void (*merge)(const struct job *job, void *state), void *state,
                 struct error *error) {
  for (size_t done = 0; done < words.count; done += job.batch.count) {
    size_t left = words.count - done;
    job.batch =
        (struct words){words.items + done, left < TALLY_BATCH_WORDS ? left : TALLY_BATCH_WORDS};
    int status = offer(&job, error);
    if (status != SQLITE_OK)
      return status;
    merge(&job, state);
    free(job.out);
  }
  return SQLITE_OK;
}

static double real_of(uint64_t word) {
  return value_integer((int64_t)word).real;
}

static uint64_t word_of(double real) {
  return (uint64_t)value_real(real).integer;
}

/* Moments */

/* Sums of distances from `low`, in units of twice `reach`, and of their squares. */
struct moment_part {
  double count, low, reach, sum, squares;
};

/* Chan's rule for joining two samples. */
static void join_moments(struct moments *moments, long double count, long double mean,
                         long double squares) {
  long double gap = mean - moments->mean, share = count / (moments->count + count);
  moments->squares += squares + gap * gap * moments->count * share;
  moments->mean += gap * share;
  moments->count += count;
}

static void merge_moments(const struct job *job, void *state) {
  struct moments *moments = state;
  const struct words *batch = &job->batch;
  if (moments->count == 0)
    moments->origin = real_of(batch->items[0]);
  for (size_t i = 0; job->out && i < MOST_ITEMS; i++) {
    struct moment_part part = ((const struct moment_part *)job->out)[i];
    long double unit = 2.0L * part.reach;
    if (part.count > 0)
      join_moments(moments, part.count, part.low - moments->origin + unit * part.sum / part.count,
                   unit * unit * (part.squares - (long double)part.sum * part.sum / part.count));
  }
  if (job->out)
    return;
  long double sum = 0, squares = 0;
  for (size_t i = 0; i < batch->count; i++)
    sum += real_of(batch->items[i]) - moments->origin;
  long double mean = sum / batch->count;
  for (size_t i = 0; i < batch->count; i++) {
    long double distance = real_of(batch->items[i]) - moments->origin - mean;
    squares += distance * distance;
  }
  join_moments(moments, batch->count, mean, squares);
}

int tally_moments(struct connection *connection, struct words words, struct moments *moments,
                  struct error *error) {
  struct job job = {connection, "tally_moments", .needs_fp64 = true,
                    .out_bytes = MOST_ITEMS * sizeof(struct moment_part)};
  return tally(job, words, merge_moments, moments, error);
}

double moments_deviation(const struct moments *moments) {
  if (moments->count < 2 || !isfinite(moments->squares))
    return NAN;
  return (double)sqrtl(fmaxl(moments->squares, 0) / (moments->count - 1));
}

/* Counts */

/* Returns whether the device made them. */
static bool add_counts(const struct job *job, uint64_t *counts) {
  for (size_t i = 0; job->out && i < job->out_bytes / sizeof(uint32_t); i++)
    counts[i] += ((const uint32_t *)job->out)[i];
  return job->out;
}

static void merge_slots(const struct job *job, void *counts) {
  struct binning binning = {real_of(job->arguments[0]), real_of(job->arguments[1]),
                            (int)job->arguments[2]};
  if (!add_counts(job, counts))
    for (size_t i = 0; i < job->batch.count; i++)
      ((uint64_t *)counts)[binning_slot(&binning, real_of(job->batch.items[i]))]++;
}

int tally_slots(struct connection *connection, struct words words, const struct binning *binning,
                uint64_t *counts, struct error *error) {
  struct job job = {
      connection, "tally_slots",
      .arguments = {word_of(binning->low), word_of(binning->high), (uint64_t)binning->bins},
      .needs_fp64 = true, .out_bytes = (size_t)binning_slot_count(binning) * sizeof(uint32_t)};
  return tally(job, words, merge_slots, counts, error);
}

static void merge_registers(const struct job *job, void *sketch) {
  for (int i = 0; job->out && i < SKETCH_REGISTERS; i++)
    sketch_raise(sketch, i, (int)((const uint32_t *)job->out)[i]);
  for (size_t i = 0; !job->out && i < job->batch.count; i++)
    sketch_add(sketch, job->batch.items[i]);
}

int tally_sketch(struct connection *connection, struct words words, struct sketch *sketch,
                 struct error *error) {
  struct job job = {connection, "tally_registers",
                    .out_bytes = SKETCH_REGISTERS * sizeof(uint32_t)};
  return tally(job, words, merge_registers, sketch, error);
}

/* Quantiles, by radix selection among orders: the bits of reals, changed to sort as unsigned. */

static uint64_t order_of(uint64_t word) {
  return word >> 63 ? ~word : word | (uint64_t)1 << 63;
}

static double real_of_order(uint64_t order) {
  return real_of(order >> 63 ? order ^ (uint64_t)1 << 63 : ~order);
}

static size_t digit_of(uint64_t order, uint64_t shift) {
  return order >> shift & ((1 << DIGIT_BITS) - 1);
}

static void merge_digits(const struct job *job, void *counts) {
  if (!add_counts(job, counts))
    for (size_t i = 0; i < job->batch.count; i++)
      ((uint64_t *)counts)[digit_of(job->batch.items[i], job->arguments[0])]++;
}

struct candidates {
  uint64_t *orders;
  size_t count, place; /* the one that is sought, were they sorted */
  uint64_t next;       /* the least order that was dropped for being too high */
};

/* The bits in which some candidates differ. */
static uint64_t open_bits(const struct candidates *candidates) {
  uint64_t bits = 0;
  for (size_t i = 1; i < candidates->count; i++)
    bits |= candidates->orders[i] ^ candidates->orders[0];
  return bits;
}

/* Keeps the candidates that have the sought one's digit, starting at the highest open bit. */
static int narrow(struct connection *connection, struct candidates *candidates, uint64_t open,
                  struct error *error) {
  int top = 64 - __builtin_clzll(open);
  uint64_t shift = top > DIGIT_BITS ? (uint64_t)top - DIGIT_BITS : 0, counts[1 << DIGIT_BITS] = {0};
  struct job job = {connection, "tally_digits", .arguments = {shift, DIGIT_BITS},
                    .out_bytes = sizeof(uint32_t) << DIGIT_BITS};
  int status = tally(job, (struct words){candidates->orders, candidates->count}, merge_digits,
                     counts, error);
  if (status != SQLITE_OK)
    return status;
  size_t digit = 0, kept = 0;
  for (; candidates->place >= counts[digit]; digit++)
    candidates->place -= counts[digit];
  for (size_t i = 0; i < candidates->count; i++) {
    uint64_t order = candidates->orders[i];
    if (digit_of(order, shift) == digit)
      candidates->orders[kept++] = order;
    else if (digit_of(order, shift) > digit && order < candidates->next)
      candidates->next = order;
  }
  candidates->count = kept;
  return SQLITE_OK;
}

static double between(double a, double b, double share) {
  if (share == 0 || a == b)
    return a + 0.0;
  return isfinite(b - a) ? a + (b - a) * share : a * (1 - share) + b * share;
}

int tally_quantile(struct connection *connection, struct words words, double quantile,
                   double *result, struct error *error) {
  *result = NAN;
  if (words.count == 0)
    return SQLITE_OK;
  double position = quantile * (double)(words.count - 1);
  struct candidates candidates = {calloc(words.count, sizeof(uint64_t)), words.count,
                                  (size_t)position, UINT64_MAX};
  if (!candidates.orders)
    return error_no_memory(error);
  for (size_t i = 0; i < words.count; i++)
    candidates.orders[i] = order_of(words.items[i]);
  int status = SQLITE_OK;
  for (uint64_t open; status == SQLITE_OK && (open = open_bits(&candidates));)
    status = narrow(connection, &candidates, open, error);
  uint64_t lower = candidates.orders[0];
  uint64_t upper = candidates.place + 1 < candidates.count ? lower : candidates.next;
  *result = between(real_of_order(lower), real_of_order(upper), position - floor(position));
  free(candidates.orders);
  return status;
}
