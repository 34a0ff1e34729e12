/* A sheet: rows that Sieve holds between two steps of a statement, as a field for each column. */
#ifndef SIEVE_SHEET_SHEET_H
#define SIEVE_SHEET_SHEET_H

#include "host/typed_rows.h"
#include "sheet/field.h"

struct sheet {
  struct store *store;
  struct site *site; /* of all its fields */
  int64_t rows;
  struct field *fields;
  int field_count;
};

/* Declines more rows than a list can number. */
void sheet_check_rows(struct store *store, int64_t rows);

/* It has no field yet. */
struct sheet *sheet_create(struct site *site, int64_t rows);

/* Takes over a field, as the last. */
void sheet_add_field(struct sheet *sheet, struct field field);

/* Frees the fields from `count` on. */
void sheet_keep_fields(struct sheet *sheet, int count);

/* Frees the arrays of the fields that are not `needed`, which keep their places. NULL needs all. */
void sheet_drop_unneeded(struct sheet *sheet, const bool *needed);

/* Leaves the listed fields, in that order. One may be listed twice. */
void sheet_pick(struct sheet *sheet, const int *columns, int count);

void sheet_move(struct sheet *sheet, struct site *site);

/* The rows of all in turn, on the site of the longest. They have one width, and are left empty. */
struct sheet *sheet_concatenate(struct sheet *const *sheets, int count);

/* Replaces the rows by those that an array of 4-byte numbers lists. */
void sheet_gather(struct sheet *sheet, struct device_buffer *list, int64_t count);

/* Leaves the rows whose word is from `low` to `high`. */
void sheet_filter(struct sheet *sheet, struct words words, uint64_t low, uint64_t high);

/* Leaves the rows from `first` up to `end`, as far as there are any. */
void sheet_slice(struct sheet *sheet, int64_t first, int64_t end);

/* statement.c: the rows of a SELECT, whose blocks may be the engine's. `rows`, unless it is NULL,
 * fills its last parameter. An error in its SQL declines. */
struct sheet *sheet_of_statement(struct store *store, const char *sql, int field_count,
                                 struct typed_rows *rows);

#endif
