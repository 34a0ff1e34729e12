/* A run's rows as a sheet. A GPU's stay on it, unless they are few. */
#ifndef SIEVE_EXEC_FILL_H
#define SIEVE_EXEC_FILL_H

#include "exec/run.h"
#include "sheet/sheet.h"

/* Runs the plan for at least the first `rows`, or for all if that is negative. It may fail through
 * the run's arena or the store's. */
struct sheet *fill_sheet(struct run *run, struct store *store, int64_t rows);

#endif
