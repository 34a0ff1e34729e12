/* The sorted dictionary of a whole column, merged from its chunks' and shared by the process. */
#ifndef SIEVE_COLUMN_DICTIONARY_H
#define SIEVE_COLUMN_DICTIONARY_H

#include "column/cache.h"
#include "column/layout.h"
#include "column/value_set.h"

struct dictionary {
  struct cache_item item;     /* its key is a hash of the values */
  const struct value *values; /* in order, from NULL; see dictionary_list() */
  uint32_t count;
  unsigned types;       /* of the values after the first */
  struct value_set set; /* the same values, unless it has a root */

  /* See column/dictionary_growth.c. */
  struct dictionary *root;
  struct additions *additions;
  _Atomic(struct value_line *) line;
};

/* The caller passes it to cache_release(). SIEVE_DECLINED if there are more than `most_values`.
 * *settled is the key of a dictionary that gives the same codes to the parts that are not fresh,
 * and that is more likely to outlast the next write. */
MUST_USE int dictionary_open(struct source *source, int column, enum form form, int64_t most_values,
                             struct dictionary **dictionary, struct hash *settled,
                             struct error *error);

/* How many rows dictionary_open() would have to read for FORM_DICTIONARY. */
int64_t dictionary_unread_rows(struct source *source, int column);

/* A private one, for cache_release(), of distinct values that are in order from NULL. It takes over
 * the array, which is from malloc, and copies the bytes. NULL if that is, or memory runs out. */
struct dictionary *dictionary_of_sorted(struct value *values, uint32_t count);

/* The one with this key, for cache_release(); or NULL. Its values may not be listed. */
struct dictionary *dictionary_find(struct hash key);

/* Neither needs the list. A value that is not there has the code -1. */
int64_t dictionary_code(const struct dictionary *dictionary, const struct value *value);
struct value dictionary_value(const struct dictionary *dictionary, uint64_t code);

static inline const struct dictionary *dictionary_root(const struct dictionary *dictionary) {
  return dictionary->root ? dictionary->root : dictionary;
}

/* Of the value that has this code in its root. */
uint32_t dictionary_code_from_root(const struct dictionary *dictionary, uint32_t code);

/* The values that it has beyond its root's, in order. */
const struct value *dictionary_additions(const struct dictionary *dictionary);

/* Whether those all follow the root's values. */
bool dictionary_only_appends(const struct dictionary *dictionary);

/* Writes, for each code, the number of its value among the root's followed by the additions. */
void dictionary_list_origins(const struct dictionary *dictionary, uint32_t *numbers);

/* Whether they have one root, and whether the first only appends values to the second. Either may
 * be NULL. */
bool dictionaries_are_kin(const struct dictionary *a, const struct dictionary *b);
bool dictionary_begins(const struct dictionary *whole, const struct dictionary *start);

/* For kin: writes the code in `to`, or 0, of each value of `from` after NULL. */
void dictionary_translate(const struct dictionary *from, const struct dictionary *to, int width,
                          void *codes);

/* The next five are for column/dictionary.c and column/dictionary_growth.c. */

/* With more than these, a root is made anew. */
static inline uint32_t dictionary_most_additions(const struct dictionary *root) {
  return root->count / 32 + 4096;
}

/* Adds sorted values that `known` lacks. NULL if its root has left the cache, or memory runs out.
 */
struct dictionary *dictionary_grow(const struct dictionary *known, const struct value *added,
                                   uint32_t count);

/* Sets `values`. Returns SQLITE_OK or SQLITE_NOMEM. */
MUST_USE int dictionary_list(struct dictionary *dictionary);
struct hash dictionary_hash(const struct value_set *set);
void dictionary_destroy(struct cache_item *item);

/* Whether it is a time that FORM_HOUR shortens. */
bool form_is_time(const struct value *value);

/* The value as a dictionary of this form holds it. Its bytes may lie in `space`. */
#define FORM_SPACE 16
struct value form_apply(enum form form, struct value value, unsigned char space[FORM_SPACE]);

/* A key for a column of `content`, the same for all forms that leave values as they are. */
struct hash form_key(struct hash content, int column, enum form form);

#endif
