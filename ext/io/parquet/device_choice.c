/* Which way is quicker depends on the cores, the bus and the pages, so it is measured. Loads of a
 * like size and density share a note in the host cache. The ways take turns until each has had two,
 * since a first try pays for new memory, and from then on the one with the best time is taken. */
#include "io/parquet/device_choice.h"

#include "base/counters.h"

#include <math.h>

enum {
  LEAST_ROWS = 1 << 20, /* fewer are a handful of pages, which leave a GPU idle */
  TRIES = 2
};

struct record {
  int tries;
  double seconds_a_row;
};

struct records {
  struct record host, device;
};

static struct hash records_key(const struct column_load *load, const struct stretch *first) {
  const struct parquet_extent *extent = stretch_extent(first);
  double bytes_a_row = (double)extent->expanded_bytes / (double)extent->entries;
  int kind[] = {extent->codec, bytes_a_row > 3, ilogb((double)load->batch->rows) / 2};
  return cache_key(hash_bytes(kind, sizeof kind), "decoding", 0);
}

static bool favours_device(const struct records *records) {
  if (records->host.tries < TRIES || records->device.tries < TRIES)
    return records->device.tries < records->host.tries;
  return records->device.seconds_a_row < records->host.seconds_a_row;
}

static int decode_by(bool device, const struct column_load *load, struct stretches stretches,
                     struct error *error) {
  int status = device ? device_decode(load, stretches, error) : SIEVE_DECLINED;
  return status == SIEVE_DECLINED ? load->by_host(load->context, error) : status;
}

static int decode_and_measure(const struct column_load *load, struct stretches stretches,
                              struct error *error) {
  struct hash key = records_key(load, stretches.items);
  struct records records = {{0, INFINITY}, {0, INFINITY}};
  cache_read_note(key, &records, sizeof records);
  bool device = device_decoder_is_ready(load->queue) && favours_device(&records);
  double start = clock_seconds();
  int status = decode_by(device, load, stretches, error);
  if (status != SQLITE_OK)
    return status;
  struct record *record = device ? &records.device : &records.host;
  record->tries += record->tries < TRIES;
  record->seconds_a_row =
      fmin(record->seconds_a_row, (clock_seconds() - start) / (double)load->batch->rows);
  cache_write_note(key, &records, sizeof records);
  return SQLITE_OK;
}

int decode_either_way(const struct column_load *load, struct stretches stretches,
                      struct error *error) {
  enum offload setting = stretches.connection->device_decoding;
  bool may = setting != OFFLOAD_NEVER;
  for (int i = 0; i < stretches.count && may; i++)
    may = stretch_suits_device(&stretches.items[i], load->layout);
  if (may && setting == OFFLOAD_AUTO && queue_traits(load->queue)->is_gpu &&
      load->batch->rows >= LEAST_ROWS)
    return decode_and_measure(load, stretches, error);
  return decode_by(may && setting == OFFLOAD_ALWAYS, load, stretches, error);
}
