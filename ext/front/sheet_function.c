#include "front/sheet_function.h"

#include <string.h>

static const struct sheet_signature signatures[] = {
    {"avg", "a", FUNCTION_AVG},
    {"count", "a", FUNCTION_COUNT},
    {"cume_dist", "", FUNCTION_CUME_DIST},
    {"dense_rank", "", FUNCTION_DENSE_RANK},
    {"first_value", "a", FUNCTION_FIRST_VALUE},
    {"group_concat", "ac", FUNCTION_CONCATENATE},
    {"lag", "acs", FUNCTION_LAG},
    {"last_value", "a", FUNCTION_LAST_VALUE},
    {"lead", "acs", FUNCTION_LEAD},
    {"max", "a", FUNCTION_MAX},
    {"median", "a", FUNCTION_PERCENTILE_CONT},
    {"min", "a", FUNCTION_MIN},
    {"nth_value", "ac", FUNCTION_NTH_VALUE},
    {"ntile", "c", FUNCTION_NTILE},
    {"percent_rank", "", FUNCTION_PERCENT_RANK},
    {"percentile", "ac", FUNCTION_PERCENTILE},
    {"percentile_cont", "ac", FUNCTION_PERCENTILE_CONT},
    {"percentile_disc", "ac", FUNCTION_PERCENTILE_DISC},
    {"rank", "", FUNCTION_RANK},
    {"row_number", "", FUNCTION_ROW_NUMBER},
    {"sieve_arg_max", "as", FUNCTION_ARG_MAX},
    {"sieve_arg_min", "as", FUNCTION_ARG_MIN},
    {"sieve_corr", "as", FUNCTION_CORRELATION},
    {"sieve_median", "a", FUNCTION_QUANTILE},
    {"sieve_mode", "a", FUNCTION_MODE},
    {"sieve_quantile", "ac", FUNCTION_QUANTILE},
    {"string_agg", "ac", FUNCTION_CONCATENATE},
    {"sum", "a", FUNCTION_SUM},
    {"total", "a", FUNCTION_TOTAL},
};

const struct sheet_signature *sheet_signature_of(const char *name, bool built_in,
                                                 bool over_window) {
  bool known = built_in || strncmp(name, "sieve_", strlen("sieve_")) == 0;
  for (int i = 0; i < COUNT_OF(signatures) && known; i++)
    if (strcmp(signatures[i].name, name) == 0)
      return (signatures[i].function <= FUNCTION_AVG) == over_window ? &signatures[i] : NULL;
  return NULL;
}

struct frame sheet_function_frame(enum sheet_function function, struct frame written) {
  struct frame_bound unbounded = {BOUND_UNBOUNDED, NULL}, current = {BOUND_CURRENT, NULL};
  switch (function) {
  case FUNCTION_ROW_NUMBER:
  case FUNCTION_LAG:
    return (struct frame){FRAME_ROWS, unbounded, current, EXCLUDE_UNSAID};
  case FUNCTION_RANK:
  case FUNCTION_DENSE_RANK:
    return (struct frame){FRAME_RANGE, unbounded, current, EXCLUDE_UNSAID};
  case FUNCTION_PERCENT_RANK:
    return (struct frame){FRAME_GROUPS, current, unbounded, EXCLUDE_UNSAID};
  case FUNCTION_CUME_DIST:
    return (struct frame){FRAME_GROUPS, {BOUND_FOLLOWING, NULL}, unbounded, EXCLUDE_UNSAID};
  case FUNCTION_NTILE:
    return (struct frame){FRAME_ROWS, current, unbounded, EXCLUDE_UNSAID};
  case FUNCTION_LEAD:
    return (struct frame){FRAME_ROWS, unbounded, unbounded, EXCLUDE_UNSAID};
  default:
    return written;
  }
}
