/* A field: one column of a sheet, as the codes of a layout in an array of some site. So kernels can
 * scan it as it is, and its codes sort as its values. The arrays never change once they are
 * written. A function is told the site and the number of rows, and frees no field that it is given.
 */
#ifndef SIEVE_SHEET_FIELD_H
#define SIEVE_SHEET_FIELD_H

#include "column/dictionary.h"
#include "sheet/store.h"

struct field {
  struct device_buffer *words; /* NULL if nothing will read the field */
  /* Of decimals or doubles of which some are integers, not just the whole ones: each row's type. */
  struct device_buffer *types;
  /* One of the kind LAYOUT_DICTIONARY that has no `dictionary` is only a list: its values, all but
   * the first of which are not NULL, may repeat and be in any order. */
  struct layout layout;
};

#define NUMBER_TYPES (1U << SQLITE_INTEGER | 1U << SQLITE_FLOAT)
#define BYTES_TYPES (1U << SQLITE_TEXT | 1U << SQLITE_BLOB)

/* Some items of an array: so many bytes each, from `first` on, `stride` apart. */
struct words {
  struct device_buffer *array;
  int width;
  int64_t first, stride;
};

static inline struct words field_words(const struct field *field) {
  return (struct words){field->words, field->layout.width, 0, 1};
}

/* field.c */

/* Of a field on the host, from row `first` on. Any thread may call these. */
struct value field_value(const struct field *field, int64_t row);
void field_values(const struct field *field, int64_t first, int64_t count, struct value *values);

bool field_has_null(const struct field *field, int64_t rows);

/* The same for arrays that were read from one. */
void codes_to_values(const struct layout *layout, const void *codes, const uint8_t *types,
                     int64_t count, struct value *values);

/* No number in a layout that is no dictionary is larger. */
double layout_magnitude(const struct layout *layout);

void field_free(struct site *site, struct field field);

/* On another site, or on the same. */
struct field field_copy(struct site *to, struct site *from, const struct field *field,
                        int64_t rows);

/* The rows that an array of 4-byte numbers lists. Only if it `misses` may it hold NO_ROW. */
struct field field_gather(struct site *site, const struct field *field, struct device_buffer *list,
                          int64_t count, bool misses);
struct field field_slice(struct site *site, const struct field *field, int64_t first,
                         int64_t count);

/* Narrows the layout to the codes that occur. A dictionary keeps its range. */
void field_tighten(struct site *site, struct field *field, int64_t rows);

/* Copies words to consecutive ones, and adds `shift` to all but 0. */
void words_move(struct site *site, struct words from, struct words to, int64_t count,
                uint64_t shift);

/* The same from a stored column, whose codes may be packed; see layout_packing(). */
void words_unpack(struct site *site, struct words from, int packed_bits, struct words to,
                  int64_t count);

/* New arrays: of one word so many times; of table[list[i]], or `absent` for NO_ROW; and of a byte
 * for each word up to `highest`, which is 1 if that occurs. */
struct device_buffer *words_repeat(struct site *site, uint64_t word, int width, int64_t count);
struct device_buffer *words_gather(struct site *site, struct words table, struct words list,
                                   int64_t count, uint64_t absent);
struct device_buffer *words_mark(struct site *site, struct words words, int64_t count,
                                 uint64_t highest);

/* chunks.c */

/* Some rows of a field on the host as a chunk, which borrows their text. Returns SQLITE_OK or
 * SQLITE_NOMEM; either way the chunk can be freed. Any thread may call it. */
MUST_USE int field_chunk(const struct field *field, int64_t first, uint32_t rows,
                         struct chunk *chunk);

/* numbers.c */

/* Integers and the bits of reals, 8 bytes each. Without `types`, all have `type`. */
struct numbers {
  struct device_buffer *words, *types;
  int type;
};

struct numbers numbers_create(struct site *site, int64_t rows);

/* Frees the numbers. Where no layout of numbers holds them all, the field is a list. */
struct field field_of_numbers(struct site *site, struct numbers numbers, int64_t rows);

/* Writes a field that is no dictionary to the numbers from `first` on. */
void field_to_numbers(struct site *site, const struct field *field, int64_t rows,
                      struct numbers numbers, int64_t first);

/* The types that the rows of such a field have, as bits. */
unsigned field_number_types(struct site *site, const struct field *field, int64_t rows);

/* listing.c */

/* Room for the values of a list, the first of which is set. It lasts as long as the store. */
struct value *list_create(struct store *store, int64_t count);
struct layout list_layout(const struct value *values, int64_t count);

/* The field whose row i is values[i + 1]. */
struct field field_of_rows(struct site *site, const struct value *values, int64_t rows);

/* The same values as a list, or as a dictionary if they are one. */
struct field field_listed(struct site *site, const struct field *field, int64_t rows);

/* Leaves a list or a dictionary only the values that occur. With `sorts`, a list becomes a
 * dictionary. */
void field_drop_unused(struct site *site, struct field *field, int64_t rows, bool sorts);

/* Does so where that is cheaper than working with all the values, or must be done to sort them. */
void field_settle(struct site *site, struct field *field, int64_t rows, bool sorts);

/* The same values in a layout of numbers. False if there is none that holds them. */
MUST_USE bool field_as_numbers(struct site *site, const struct field *field, int64_t rows,
                               struct field *numbers);

/* concatenation.c */

struct field_part {
  struct field field;
  int64_t rows;
};

/* The rows of all the parts in turn. It frees their fields. */
struct field field_concatenate(struct site *site, struct field_part *parts, int count);

#endif
