/* The steps of a query, as sieve_explain and sieve_profile show them. */
#ifndef SIEVE_HOST_REPORT_H
#define SIEVE_HOST_REPORT_H

#include "base/error.h"

#include <stdint.h>

struct report_step {
  const char *operation; /* one word, in static memory: scan, filter, probe, group... */
  const char *place;     /* in static memory: "gpu", "cpu" (an OpenCL device), "host" or "sqlite" */
  char *detail;          /* what the step works on, and why it runs there */
  double seconds;        /* this one and the next two are negative where they are not known */
  int64_t rows, bytes;
};

/* A zeroed struct is an empty report. */
struct report {
  struct report_step *steps;
  int count, capacity;
};

/* Appends a step whose figures are unknown. The pointer is valid until the next call. Returns NULL
 * when memory runs out. */
struct report_step *report_add(struct report *report, const char *operation, const char *place,
                               const char *format, ...) PRINTF_LIKE(4, 5);
void report_clear(struct report *report);

#endif
