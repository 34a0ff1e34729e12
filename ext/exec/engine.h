/* The engine: plans one block for the data and parameters of this moment, and runs it as kernels.
 * SIEVE_DECLINED, which comes before the first row or not at all, leaves the block to SQLite. */
#ifndef SIEVE_EXEC_ENGINE_H
#define SIEVE_EXEC_ENGINE_H

#include "plan/core/plan.h"

struct engine_cursor;
struct forecast;
struct sheet;
struct store;

/* A quick look, before a statement is rewritten: declines a block that cannot compile whatever the
 * data, or that under offload=auto is plainly SQLite's to run. Never opens the device. */
MUST_USE int engine_consider(struct connection *connection, const struct block *block,
                             struct error *error);

/* Appends its steps to the connection's profile. The request's block and parameters outlive the
 * cursor, which brings the arena. `forecast`, unless it is NULL, receives what cost_note_sqlite()
 * needs if the block is declined.
 */
MUST_USE int engine_open(struct plan_request request, struct forecast *forecast,
                         struct engine_cursor **cursor, struct error *error);

/* SQLITE_ROW, with a value for each of the block's outputs that is valid until the next call;
 * SQLITE_DONE; or an error. */
MUST_USE int engine_next(struct engine_cursor *cursor, const struct value **row,
                         struct error *error);

/* Whether that error would have been SIEVE_DECLINED before the first row. */
bool engine_gave_up(const struct engine_cursor *cursor);
void engine_close(struct engine_cursor *cursor);

/* Gives a block's rows as a sheet: at least the first `rows`, or all if that is negative. */
MUST_USE int engine_fill(struct plan_request request, struct forecast *forecast,
                         struct store *store, int64_t rows, struct sheet **sheet,
                         struct error *error);

/* Appends the steps that engine_open() would take, or declines as it would. */
MUST_USE int engine_explain(struct plan_request request, struct report *report,
                            struct error *error);

#endif
