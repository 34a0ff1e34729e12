/* Whether the device or the host's threads decode a batch's column: the setting `device_decoding`.
 */
#ifndef SIEVE_IO_PARQUET_DEVICE_CHOICE_H
#define SIEVE_IO_PARQUET_DEVICE_CHOICE_H

#include "io/parquet/device_decoder.h"

/* Fills the load's buffer, one way or the other. */
MUST_USE int decode_either_way(const struct column_load *load, struct stretches stretches,
                               struct error *error);

#endif
