/* group_concat() and string_agg(), on all the host's cores. */
#ifndef SIEVE_SHEET_JOINED_TEXT_H
#define SIEVE_SHEET_JOINED_TEXT_H

#include "front/derivation.h"
#include "sheet/sheet.h"

/* Group g has the rows ordered[starts[g]] up to ordered[starts[g + 1]]. */
struct field joined_texts(const struct sheet *rows, const struct sheet_call *call,
                          const uint32_t *ordered, const uint32_t *starts, int64_t groups);

#endif
