/* Under offload=auto: whether the engine would beat SQLite, and on which device.
 *
 * Columns are loaded once and serve later queries too. A block that would not repay that alone is
 * left where it is, and the time that this loses is charged to the table; see exec/account.h. Only
 * the planner knows which dictionaries and derived columns a block lacks, so it gets a budget.
 *
 * Runs on both sides are timed to check the estimates. A block that runs far longer on the
 * device than SQLite should need is handed back, and one that is twice slower there goes to SQLite
 * next time. */
#ifndef SIEVE_EXEC_COST_H
#define SIEVE_EXEC_COST_H

#include "exec/way.h"
#include "plan/core/plan.h"

/* What was expected of one run of a block, in seconds. The figures are 0 if nothing was weighed. */
struct forecast {
  struct budget budget;               /* first, so that it leads here */
  const struct plan_request *request; /* while the block is planned */
  double weighed;                     /* the highest price for which the estimate is close enough */
  bool runs;                          /* the caller's to set; false for an explanation */
  bool waits;                         /* for a compiler */
  double estimate;                    /* of SQLite's time, */
  double sqlite;                      /* and that as the block's history corrects it */
  double returning; /* to bring SQLite's rows into a sheet, where they go to one */
  double device;    /* once all is in place */
  double price;     /* of putting it in place */
  uint64_t account; /* that gets the time lost if it is declined for a price, and else pays it */
  double accepted;  /* the clock's time when the engine took it on, or 0 */
};

/* Declines, before a statement is rewritten, a block that is plainly SQLite's to run. Which blocks
 * are rewritten bears on the order of rows, so this follows from the block and the data alone. */
MUST_USE int cost_consider(struct connection *connection, const struct block *block,
                           struct error *error);

/* Likewise declines an ordered block whose rows SQLite would sort about as soon. */
MUST_USE int cost_consider_sort(struct connection *connection, const struct block *block,
                                struct error *error);

/* Whether, under offload=auto, each block of a derivation only looks a few rows up. */
bool cost_is_lookup(struct connection *connection, const struct derivation *derivation);

/* Runs inside arena_run(). Declines a block that SQLite would finish sooner now, and settles
 * VENUE_EITHER. Sets the request's budget. */
void cost_decide(struct plan_request *request, struct way *way, struct forecast *forecast);

/* The clock's time at which a block that has given no row is handed back. INFINITY for never. */
double cost_deadline(const struct forecast *forecast);

/* These learn from an engine that gave its first rows or declined, and then from the time that
 * SQLite took: for the `whole` block, or only for its first rows. */
void cost_note_answered(struct connection *connection, uint64_t shape,
                        const struct forecast *forecast);
void cost_note_declined(struct connection *connection, uint64_t shape,
                        const struct forecast *forecast);
void cost_note_sqlite(struct connection *connection, uint64_t shape,
                      const struct forecast *forecast, double seconds, bool whole);

/* After planning, where the venue was cost_decide()'s to choose: takes the GPU if the rows of
 * earlier steps lie there, or if it repays the upload of a UNION ALL of whole tables. */
void cost_follow_rows(const struct plan_request *request, const struct plan *plan, struct way *way,
                      bool runs);

#endif
