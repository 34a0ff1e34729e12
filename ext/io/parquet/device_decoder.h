/* Decoding a batch's column on an OpenCL device, by the kernels of kernels/parquet/. */
#ifndef SIEVE_IO_PARQUET_DEVICE_DECODER_H
#define SIEVE_IO_PARQUET_DEVICE_DECODER_H

#include "column/batch.h"
#include "device/device.h"
#include "io/parquet/device_pages.h"

struct device_costs {
  struct read_costs host, kernels;
  bool is_gpu;
};

/* Those that make up a batch, of which there is at least one. */
struct stretches {
  struct stretch *items;
  int count;
  struct connection *connection;
  struct device_costs *costs; /* to add to */
};

/* Whether the kernels are built for the queue's device. The first call starts on that. */
bool device_decoder_is_ready(struct queue *queue);

/* Fills the load's buffer. After SIEVE_DECLINED no kernel is at work, and the host may do so. */
MUST_USE int device_decode(const struct column_load *load, struct stretches stretches,
                           struct error *error);

#endif
