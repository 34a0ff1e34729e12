/* A SQL value outside SQLite, its order, and the type of a column. */
#ifndef SIEVE_BASE_VALUE_H
#define SIEVE_BASE_VALUE_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

/* Text is UTF-8, may hold NULs and is not terminated. A value never owns its bytes. A real is
 * never NaN. */
struct value {
  int type;        /* SQLITE_NULL, SQLITE_INTEGER, SQLITE_FLOAT, SQLITE_TEXT or SQLITE_BLOB */
  uint32_t length; /* of text or a blob, in bytes */
  union {
    int64_t integer;
    double real;
    const unsigned char *bytes;
  };
};

enum affinity {
  AFFINITY_NONE, /* of an expression; a column without a type has AFFINITY_BLOB */
  AFFINITY_BLOB,
  AFFINITY_TEXT,
  AFFINITY_NUMERIC, /* this one and those below are the numeric affinities */
  AFFINITY_INTEGER,
  AFFINITY_REAL
};

struct column_type {
  const char *name;
  const char *declared;  /* the type as written; "" for none */
  const char *collation; /* NULL for BINARY */
  enum affinity affinity;
};

static inline struct value value_null(void) {
  return (struct value){.type = SQLITE_NULL};
}

static inline struct value value_integer(int64_t integer) {
  return (struct value){.type = SQLITE_INTEGER, .integer = integer};
}

static inline struct value value_real(double real) {
  return (struct value){.type = SQLITE_FLOAT, .real = real};
}

static inline struct value value_text(const void *bytes, uint32_t length) {
  return (struct value){.type = SQLITE_TEXT, .length = length, .bytes = bytes};
}

static inline bool value_is_number(const struct value *value) {
  return value->type == SQLITE_INTEGER || value->type == SQLITE_FLOAT;
}

static inline bool value_has_bytes(const struct value *value) {
  return value->type == SQLITE_TEXT || value->type == SQLITE_BLOB;
}

/* SQLite's order under BINARY: NULL, numbers, text, blobs. 5 equals 5.0. Returns -1, 0 or 1. */
int value_compare(const struct value *a, const struct value *b);

/* The same order with ties broken, so that only identical values are equal: 5 comes before 5.0,
 * and -0.0 before 0.0. */
int value_compare_exactly(const struct value *a, const struct value *b);

/* The affinity that SQLite gives a column of this declared type. */
enum affinity affinity_of_type(const char *declared);

/* A declared type that has this affinity. */
const char *affinity_type(enum affinity affinity);

#endif
