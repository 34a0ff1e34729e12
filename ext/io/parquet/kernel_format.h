/* The files of kernels/parquet/ that are C too. So the host and a device read pages by one rule. */
#ifndef SIEVE_IO_PARQUET_KERNEL_FORMAT_H
#define SIEVE_IO_PARQUET_KERNEL_FORMAT_H

#include <stdbool.h>
#include <string.h>
#include <sys/types.h>

typedef unsigned char uchar;

static inline ulong load_word(const uchar *bytes) {
  ulong word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

#define AS_C
#define __global
#define INLINE static inline
#include "../../../kernels/parquet/format.cl"
#include "../../../kernels/parquet/page.cl"
#undef INLINE

#endif
