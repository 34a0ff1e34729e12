/* Running derivations: blocks through the engine, and the steps between them wherever the rows
 * lie. Each step is added to the connection's profile. */
#ifndef SIEVE_EXEC_DERIVE_H
#define SIEVE_EXEC_DERIVE_H

#include "front/derivation.h"
#include "sheet/sheet.h"

enum {
  DERIVE_STRICTLY = 1,   /* no block runs in SQLite: it declines */
  DERIVE_EXACT_TYPES = 2 /* a field's layout names no type and lists no value that it lacks */
};

/* Gives all the rows, on the host, in a store of their own that the caller releases. They are in
 * SQLite's order unless the request says `unsorted`. */
MUST_USE int derive_sheet(struct plan_request request, const struct derivation *derivation,
                          unsigned flags, struct sheet **sheet, struct error *error);

/* The same for another block to read, wherever they lie. */
MUST_USE int derive_source(struct plan_request request, const struct derivation *derivation,
                           struct source **source, struct error *error);

/* As engine_consider() and engine_explain(), for a whole statement's derivation. */
MUST_USE int derive_consider(struct connection *connection, const struct derivation *derivation,
                             bool only_sorts, struct error *error);
MUST_USE int derive_explain(struct plan_request request, const struct derivation *derivation,
                            struct report *report, struct error *error);

#endif
