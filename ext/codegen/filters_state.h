/* What filters.c and filters_gpu.c share. */
#ifndef SIEVE_CODEGEN_FILTERS_STATE_H
#define SIEVE_CODEGEN_FILTERS_STATE_H

#include "codegen/filters.h"

struct filters {
  struct emitter *emitter;
  const struct pipeline *pipeline;
  const struct node **conditions;
  int count;
  int taken;    /* by the functions that are written */
  double share; /* of the rows that those leave */
};

/* The next condition, or NULL. */
static inline const struct node *filters_next(const struct filters *filters) {
  return filters->taken < filters->count ? filters->conditions[filters->taken] : NULL;
}

static inline void filters_take(struct filters *filters) {
  filters->share *= filters->conditions[filters->taken++]->chance;
}

static inline bool filters_next_is_sequential(const struct filters *filters) {
  return filters_next(filters) && node_is_sequential(filters_next(filters), filters->emitter->row);
}

/* Text for whether the conditions from `first` that are taken all hold. */
const char *filters_conjunction(const struct filters *filters, int first);

/* Takes the conditions before `end`, each as a function, and lists those in a macro. */
void filters_write_list(struct filters *filters, const char *macro, int end);

struct filters_written filters_write_for_gpu(struct filters *filters,
                                             const struct device_traits *device);

#endif
