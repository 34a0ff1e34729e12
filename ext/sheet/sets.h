/* UNION, INTERSECT, EXCEPT and DISTINCT, by sorting. The terms name every column. */
#ifndef SIEVE_SHEET_SETS_H
#define SIEVE_SHEET_SETS_H

#include "sheet/order.h"

/* Leaves the result of a compound whose left side is the sheet's first rows, in the order of the
 * terms. Declines if it would have to choose among spellings of a value, as SQLite's versions and
 * plans do in different ways. */
void sets_combine(struct sheet *sheet, int64_t left_rows, enum compound compound,
                  struct sort_terms terms);

/* Keeps the first of each set of equal rows, where it is. */
void sets_distinct(struct sheet *sheet, struct sort_terms terms);

#endif
