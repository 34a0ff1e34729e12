/* The order of a sheet's rows. Each row's ranks and its own number are packed into as few words as
 * hold them, and those are sorted. */
#ifndef SIEVE_SHEET_ORDER_H
#define SIEVE_SHEET_ORDER_H

#include "front/derivation.h"
#include "sheet/selection.h"
#include "sheet/sheet.h"

struct order {
  struct site *site;
  struct device_buffer *rows; /* 4 bytes each, in order. Those that tie stay as they were */
  /* 2 bytes each: one more than the leading terms that equal those of the row before; 0 at first.
   * So a run of rows that agree in so many terms starts where the depth is no greater. */
  struct device_buffer *depths;
  int64_t count;
  bool unchanged; /* they are the sheet's first rows, as they were */
};

/* Only so many first rows are needed of each partition, which so many first terms make. The order
 * may then lack later ones. It has just the first `rows` of all, unless their peers are wanted. */
struct leaders {
  int64_t rows;
  int partition_terms;
  bool with_peers;
};

#define ALL_ROWS ((struct leaders){.rows = INT64_MAX})

struct order order_create(struct sheet *sheet, struct sort_terms terms, struct leaders leaders);
void order_free(struct order order);
void order_move(struct order *order, struct site *site);

/* Where each run starts. */
struct selection order_runs(const struct order *order, int terms);

/* Leaves the sheet those rows, in that order. */
void order_apply(struct sheet *sheet, const struct order *order);

/* How a field's codes compare under a collation; see rank_at() in kernels/sheet/step.cl. */
struct ranking {
  struct device_buffer *ranks; /* for the caller to free, or NULL */
  uint64_t low, high;          /* of the rows that are not NULL */
};

/* It may give the field another layout. */
struct ranking ranking_create(struct site *site, struct field *field, int64_t rows,
                              const char *collation);

#endif
