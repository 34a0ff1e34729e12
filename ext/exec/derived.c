#include "exec/derived.h"

#include "exec/derive.h"

#include <stdlib.h>
#include <string.h>

struct derived_rows {
  struct derived_rows *next;
  struct hash identity, filter_identity; /* the first with the values of the parameters */
  bool ordered;
  struct source *source; /* NULL if the derivation declined */
  int columns[];
};

void derived_hold(struct connection *connection) {
  connection->derived_holds++;
}

void derived_release(struct connection *connection) {
  if (--connection->derived_holds > 0)
    return;
  for (struct derived_rows *rows; (rows = connection->derived);) {
    connection->derived = rows->next;
    source_release(rows->source);
    free(rows);
  }
}

static struct hash with_parameters(struct hash hash, struct parameters parameters) {
  for (const struct value *value = parameters.values; value < parameters.values + parameters.count;
       value++) {
    int64_t words[] = {value->type, value_is_number(value) ? value->integer : 0};
    hash = hash_extend(hash, words, sizeof words);
    if (value_has_bytes(value))
      hash = hash_extend(hash, value->bytes, value->length);
  }
  return hash;
}

static bool serves(const struct derived_rows *rows, const struct relation *relation, bool ordered) {
  for (int i = 0; i < relation->column_count; i++)
    if (relation->used[i] && rows->columns[i] == COLUMN_ABSENT)
      return false;
  return (rows->ordered || !ordered) &&
         (hash_equal(rows->filter_identity, (struct hash){0}) ||
          hash_equal(rows->filter_identity, relation->filter_identity));
}

static struct derived_rows *add_rows(const struct plan_request *outer,
                                     const struct relation *relation, bool ordered) {
  struct hash identity = with_parameters(relation->identity, outer->parameters);
  struct connection *connection = outer->connection;
  struct error *error = outer->arena->error;
  struct plan_request request = {.connection = connection,
                                 .parameters = outer->parameters,
                                 .nested = outer->nested,
                                 .unsorted = !ordered};
  struct source *source = NULL;
  int status = derive_source(request, relation->derivation, &source, error);
  arena_check(outer->arena, status == SIEVE_DECLINED ? SQLITE_OK : status);
  size_t bytes = (size_t)relation->column_count * sizeof(int);
  bool noted = source || report_add(&connection->profile, "select", "sqlite", "%s: %s",
                                    relation->alias, error->message);
  struct derived_rows *rows = noted ? malloc(sizeof *rows + bytes) : NULL;
  if (!rows) {
    source_release(source);
    arena_fail(outer->arena, error_no_memory(error), "out of memory");
  }
  *rows = (struct derived_rows){connection->derived, identity, relation->filter_identity, ordered,
                                source};
  memcpy(rows->columns, relation->table_columns, bytes);
  return connection->derived = rows;
}

static struct derived_rows *find_rows(const struct plan_request *request,
                                      const struct relation *relation, bool ordered) {
  assert(request->connection->derived_holds > 0);
  struct hash identity = with_parameters(relation->identity, request->parameters);
  struct derived_rows *rows = request->connection->derived;
  while (rows && !(hash_equal(rows->identity, identity) && serves(rows, relation, ordered)))
    rows = rows->next;
  return rows;
}

struct source *derived_open(const struct plan_request *request, const struct relation *relation,
                            bool ordered, int *columns) {
  const struct derived_rows *rows = find_rows(request, relation, ordered);
  rows = rows ? rows : add_rows(request, relation, ordered);
  if (!rows->source)
    return NULL;
  memcpy(columns, rows->columns, (size_t)relation->column_count * sizeof *columns);
  return source_retain(rows->source);
}
