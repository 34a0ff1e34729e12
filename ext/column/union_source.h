/* The rows of several sources, one after another, with nothing copied. What is made from it is
 * cached by content, as for any table. */
#ifndef SIEVE_COLUMN_UNION_SOURCE_H
#define SIEVE_COLUMN_UNION_SOURCE_H

#include "column/source.h"

enum {
  UNION_CONSTANT = INT32_MIN
};

struct union_member {
  struct source *source;
  const int *columns;      /* its number for each of the union's, or UNION_CONSTANT */
  struct value *constants; /* for each of the union's */
};

/* It has no rowids. It lies in the arena, which the members must last as long as. */
struct source *source_of_union(struct arena *arena, const struct union_member *members,
                               int member_count, int column_count);

#endif
