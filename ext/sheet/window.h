/* Window functions: a sort, and then a pass over the rows for each call. */
#ifndef SIEVE_SHEET_WINDOW_H
#define SIEVE_SHEET_WINDOW_H

#include "sheet/order.h"

/* Sorts the sheet for the window, and adds a field for each of its calls. Of the fields before
 * those, later steps read only the `needed` ones. */
void window_apply(struct sheet *sheet, const struct window *window, const bool *needed);

/* Sets `read` for the columns that the calls read, and maybe for those that it sorts by. */
void window_mark_columns(const struct window *window, bool with_terms, bool *read);

#endif
