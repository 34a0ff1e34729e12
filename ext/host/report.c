#include "host/report.h"

#include <stdio.h>
#include <stdlib.h>

struct report_step *report_add(struct report *report, const char *operation, const char *place,
                               const char *format, ...) {
  if (report->count == report->capacity) {
    int capacity = 2 * report->capacity + 16;
    struct report_step *steps = realloc(report->steps, (size_t)capacity * sizeof *steps);
    if (!steps)
      return NULL;
    report->steps = steps;
    report->capacity = capacity;
  }
  char *detail;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&detail, format, arguments);
  va_end(arguments);
  if (length < 0)
    return NULL;
  struct report_step *step = &report->steps[report->count++];
  *step = (struct report_step){operation, place, detail, -1, -1, -1};
  return step;
}

void report_clear(struct report *report) {
  for (int i = 0; i < report->count; i++)
    free(report->steps[i].detail);
  free(report->steps);
  *report = (struct report){0};
}
