/* A plan is text, for EXPLAIN QUERY PLAN to show. It starts with "+" or "-" for the direction, and
 * the columns that are read as a hexadecimal mask. Then for each argument come a column's number
 * (-1 for the rowid), a comparison's symbol, and "~" if the collation may not be BINARY. */
#include "vtab/scan_plan.h"

#include "column/sample.h"
#include "column/scan_filter.h"
#include "host/unsound_plans.h"
#include "vtab/where_term.h"

#include <math.h>
#include <stdlib.h>

enum {
  OPERATION_IN = 0 /* SQLite calls it EQ */
};

static const struct comparison {
  unsigned char operation;
  char symbol; /* 0 for one that a scan never takes */
  unsigned relations;
  double selectivity; /* where the rows do not say */
} comparisons[] = {
    {OPERATION_IN, '@', RELATION_EQUAL, 0.05},
    {SQLITE_INDEX_CONSTRAINT_EQ, '=', RELATION_EQUAL, 0.1},
    {SQLITE_INDEX_CONSTRAINT_IS, 'I', RELATION_EQUAL | RELATION_NULL, 0.1},
    {SQLITE_INDEX_CONSTRAINT_LT, '<', RELATION_BELOW, 0.4},
    {SQLITE_INDEX_CONSTRAINT_LE, 'L', RELATION_BELOW | RELATION_EQUAL, 0.4},
    {SQLITE_INDEX_CONSTRAINT_GT, '>', RELATION_ABOVE, 0.4},
    {SQLITE_INDEX_CONSTRAINT_GE, 'G', RELATION_ABOVE | RELATION_EQUAL, 0.4},
    {SQLITE_INDEX_CONSTRAINT_ISNULL, 'N', RELATION_NULL, 0.25},
    {SQLITE_INDEX_CONSTRAINT_LIKE, 0, 0, 0.1},
    {SQLITE_INDEX_CONSTRAINT_GLOB, 0, 0, 0.1},
};

/* One of SQLite's constraints. */
struct offer {
  const struct comparison *comparison; /* NULL if it is of no use */
  int column;
  bool is_literal;        /* else it may be a parameter, or change with each row of another table */
  sqlite3_value *literal; /* NULL for IS NULL */
  bool is_equality;
};

static struct offer read_offer(sqlite3_index_info *info, int index) {
  const struct sqlite3_index_constraint *given = &info->aConstraint[index];
  int operation = sqlite3_vtab_in(info, index, -1) ? OPERATION_IN : given->op;
  struct offer offer = {.column = given->iColumn};
  for (int i = 0; i < COUNT_OF(comparisons); i++)
    if (comparisons[i].operation == operation)
      offer.comparison = &comparisons[i];
  offer.is_literal = operation == SQLITE_INDEX_CONSTRAINT_ISNULL ||
                     sqlite3_vtab_rhs_value(info, index, &offer.literal) == SQLITE_OK;
  offer.is_equality =
      operation == SQLITE_INDEX_CONSTRAINT_EQ || operation == SQLITE_INDEX_CONSTRAINT_IS;
  return offer;
}

static bool is_list(struct offer offer) {
  return offer.comparison->operation == OPERATION_IN;
}

/* What a join looks rows up by. */
static bool is_key(struct offer offer) {
  return offer.is_equality && !offer.is_literal;
}

/* Constraints */

/* The keys of column/lookup.h allow for NOCASE and RTRIM as SQLite defines them. An application may
 * define them anew, which SQLite does not reveal, so they are tried on what others hold equal. */
static bool keys_suit(sqlite3 *db, const char *collation) {
  if (sqlite3_stricmp(collation, "NOCASE") != 0 && sqlite3_stricmp(collation, "RTRIM") != 0)
    return false;
  char *sql = sqlite3_mprintf(
      "SELECT 1 FROM (VALUES ('é', 'É'), ('я', 'Я'), ('e', 'é'), ('é', 'e\u0301'), ('ss', 'ß'), "
      "('I', 'ı'), ('a', ' a'), ('a', 'a\t'), ('a', 'a\n'), ('ab', 'a b'), ('ab', 'a-b'), "
      "('a1', 'a01'), ('a', 'b'), ('a', 'ab')) WHERE column1 = column2 COLLATE \"%w\"",
      collation);
  sqlite3_stmt *probe = NULL;
  bool suit = sql && sqlite3_prepare_v2(db, sql, -1, &probe, NULL) == SQLITE_OK &&
              sqlite3_step(probe) == SQLITE_DONE;
  sqlite3_finalize(probe);
  sqlite3_free(sql);
  return suit;
}

struct choice {
  sqlite3 *db;
  sqlite3_index_info *info;
  const struct column_type *columns;
  sqlite3_str *text;
  int count;
  bool has_key;
};

/* Only numbers are taken from a list, and under TEXT affinity it has none.
 *
 * For an IN that is offered as an equality, SQLite would start a scan for each value, for each of
 * any other key's, and test them under the column's affinity and collation instead of the IN's own.
 * Those agree on the rowid, and on a numeric column's numbers. The latter is all that keeps joins
 * linear where terms cannot be read. */
static bool can_take(const struct choice *choice, int index, struct offer offer, bool is_binary) {
  if (is_list(offer))
    return offer.column < 0 || choice->columns[offer.column].affinity != AFFINITY_TEXT;
  enum where_term kind = offer.is_literal ? WHERE_TERM_PLAIN : where_term_kind(choice->info, index);
  if (kind == WHERE_TERM_IN)
    return !choice->has_key && offer.column < 0;
  if (kind == WHERE_TERM_UNKNOWN)
    return !choice->has_key && is_binary && column_is_numeric(choice->columns, offer.column);
  return is_binary || offer.comparison->relations == RELATION_NULL ||
         (offer.is_equality && keys_suit(choice->db, sqlite3_vtab_collation(choice->info, index)));
}

static void take_constraints(struct choice *choice, bool keys) {
  sqlite3_index_info *info = choice->info;
  for (int i = 0; i < info->nConstraint && choice->count < PLAN_MOST_CONSTRAINTS; i++) {
    struct offer offer = read_offer(info, i);
    if (!info->aConstraint[i].usable || !offer.comparison || !offer.comparison->symbol ||
        is_key(offer) != keys)
      continue;
    bool is_binary =
        offer.column < 0 || sqlite3_stricmp(sqlite3_vtab_collation(info, i), "BINARY") == 0;
    if (!can_take(choice, i, offer, is_binary))
      continue;
    is_binary &= offer.is_literal || where_term_kind(info, i) != WHERE_TERM_ROW_RANGE;
    sqlite3_str_appendf(choice->text, " %d%c%s", offer.column, offer.comparison->symbol,
                        is_binary ? "" : "~");
    info->aConstraintUsage[i].argvIndex = ++choice->count;
    sqlite3_vtab_in(info, i, true);
    choice->has_key |= keys;
  }
}

void scan_plan_read(const char *text, struct scan_plan *plan) {
  char *end;
  *plan = (struct scan_plan){strtoull(text + 1, &end, 16), .descending = *text == '-'};
  while (*end) {
    int column = (int)strtol(end, &end, 10);
    const struct comparison *comparison = comparisons;
    while (comparison->symbol != *end)
      comparison++;
    bool is_binary = *++end != '~';
    end += !is_binary;
    plan->columns |= column_bit(column);
    plan->constraints[plan->count++] = (struct constraint){column, comparison->relations, is_binary,
                                                           comparison->operation == OPERATION_IN};
  }
}

/* Estimates
 *
 * SQLite first offers all of a table's constraints, and in a join it then asks again with some held
 * back. Only those later answers read the table, so that preparing a statement of one table takes
 * no lock: a write that follows a read in its transaction could no longer wait for another writer.
 * The first answer is a guess, as is SQLite's own for an automatic index. */

enum {
  UNKNOWN_ROWS = 1 << 20, /* what SQLite assumes of its own tables */
  /* A plan outlives the count that it was made for, so no scan is thought to visit fewer. A guess
   * for a join takes this as the table's size, so that no true count makes a scan look better. */
  LEAST_ROWS = 1000,
  GUESSED_ROWS_FOR_A_KEY = 3,
  GUESSED_LIST_LENGTH = 4,
  /* Below these SQLite would build no automatic index on an inner subquery, or on an inner table. A
   * key's guess cannot be so high, or SQLite would sooner cross the dimensions of a star. */
  LEAST_GUESS_WITH_KEY = 2,
  LEAST_GUESS = 100
};

/* In SQLite's units, where a row of an ordinary table costs about 3. */
#define START_COST 10
#define VISIT_COST 0.5
#define RETURN_COST 3

/* A key of several columns needs hash tables of its own, and its columns may come from tables that
 * SQLite would have to cross. The most must stay below the cost of the least scan. */
#define FURTHER_KEY_COST 100
#define MOST_KEY_COST 400

/* A range may lie between the places that a sample comes from. */
#define LEAST_SHARE_OF_UNSEEN 0.1

struct estimate {
  const struct column_type *columns;
  struct source *source; /* NULL for a guess */
  double rows;
  /* Shares of the rows. The columns of a key often go together, so all but the best count less. */
  double best_key, all_keys, visited, kept;
  /* Which of the sampled rows fail a literal range, and the share that passes. */
  bool fails[SAMPLE_MOST_VALUES];
  double in_ranges;
  int key_count;
  bool is_one_row; /* for certain */
};

static int find_selectivity(const struct estimate *estimate, struct offer offer, double *share,
                            struct error *error) {
  *share = offer.comparison->selectivity;
  if (!offer.is_equality && !is_list(offer))
    return SQLITE_OK;
  double rows = offer.column < 0 ? 1 : GUESSED_ROWS_FOR_A_KEY;
  if (estimate->source && offer.column >= 0) {
    struct sample sample;
    int status = sample_column(estimate->source, offer.column, &sample, error);
    if (status != SQLITE_OK)
      return status;
    rows = sample.rows_per_value;
  }
  if (is_list(offer))
    *share = fmin(fmax(GUESSED_LIST_LENGTH * rows / estimate->rows, *share), 0.5);
  else if (estimate->source || offer.column < 0 || is_key(offer))
    *share = rows / estimate->rows;
  return SQLITE_OK;
}

static int try_range(struct estimate *estimate, struct offer offer, struct error *error) {
  struct scan_test test = {offer.column, offer.comparison->relations, .value = value_null()};
  if (offer.literal && value_from_sqlite(offer.literal, &test.value) != SQLITE_OK)
    return error_no_memory(error);
  affinity_apply_alone(&test.value, estimate->columns[offer.column].affinity);
  struct sample sample;
  int status = sample_column(estimate->source, offer.column, &sample, error);
  if (status != SQLITE_OK)
    return status;
  int passing = 0;
  for (int i = 0; i < sample.count; i++) {
    struct value value = sample_value(&sample, i);
    estimate->fails[i] |= !scan_test_passes(&test, &value);
    passing += !estimate->fails[i];
  }
  estimate->in_ranges =
      fmax(fmax(passing, 0.5) / sample.count, LEAST_SHARE_OF_UNSEEN * sample.unseen);
  return SQLITE_OK;
}

/* SQLite leaves it to the table to allow for the constraints that it does not take. A literal is
 * no key: alone it is searched for just once, by a scan. */
static int narrow(struct estimate *estimate, struct offer offer, bool is_taken,
                  struct error *error) {
  if (!is_taken && !offer.is_literal && !is_list(offer))
    return SQLITE_OK;
  double share;
  int status = find_selectivity(estimate, offer, &share, error);
  if (status != SQLITE_OK)
    return status;
  estimate->is_one_row |= offer.is_equality && offer.column < 0;
  if (is_key(offer)) {
    estimate->best_key = fmin(estimate->best_key, share);
    estimate->all_keys *= share;
    estimate->key_count++;
    return SQLITE_OK;
  }
  if (is_taken)
    estimate->visited *= offer.column < 0 || is_list(offer) ? share : 0.9;
  if (estimate->source && is_taken && offer.is_literal && !offer.is_equality && offer.column >= 0)
    return try_range(estimate, offer, error);
  estimate->kept *= share;
  return SQLITE_OK;
}

/* SQLite may offer each side of `a = 1 OR a = 2` together with the IN that it has made of both. */
static bool is_redundant(sqlite3_index_info *info, struct offer offer) {
  for (int i = 0; is_list(offer) && i < info->nConstraint; i++)
    if (info->aConstraint[i].usable && info->aConstraint[i].iColumn == offer.column &&
        read_offer(info, i).is_equality)
      return true;
  return false;
}

static int estimate_plan(const struct source_table *table, sqlite3_index_info *info,
                         struct source *source, struct error *error) {
  struct estimate estimate = {table->columns, source, UNKNOWN_ROWS, 1, 1, 1, 1, .in_ranges = 1};
  for (int i = 0; i < info->nConstraint; i++)
    if (info->aConstraintUsage[i].argvIndex > 0 && !read_offer(info, i).is_literal)
      estimate.rows = LEAST_ROWS;
  if (source)
    estimate.rows = (double)source->rows;
  int status = SQLITE_OK;
  for (int i = 0; i < info->nConstraint && status == SQLITE_OK; i++) {
    struct offer offer = read_offer(info, i);
    if (info->aConstraint[i].usable && offer.comparison && !is_redundant(info, offer))
      status = narrow(&estimate, offer, info->aConstraintUsage[i].argvIndex > 0, error);
  }
  double with_key = estimate.rows * sqrt(estimate.best_key * estimate.all_keys);
  double visited = estimate.best_key < 1 ? with_key : fmax(estimate.rows, LEAST_ROWS);
  double least = source || estimate.is_one_row ? 1
                 : estimate.best_key < 1       ? LEAST_GUESS_WITH_KEY
                                               : LEAST_GUESS;
  double kept = fmax(with_key * estimate.kept * estimate.in_ranges, least);
  double start =
      START_COST + fmin(FURTHER_KEY_COST * fmax(estimate.key_count - 1, 0), MOST_KEY_COST);
  /* A join that is ordered by this table's rowid should start here, or it cannot stop at a LIMIT.
   */
  if (info->orderByConsumed && estimate.best_key < 1 && !estimate.is_one_row)
    start += UNKNOWN_ROWS * VISIT_COST / 2;
  info->estimatedCost = start + VISIT_COST * visited * estimate.visited + RETURN_COST * kept;
  info->estimatedRows = llround(kept);
  return status;
}

static bool is_join(sqlite3_index_info *info) {
  for (int i = 0; i < info->nConstraint; i++)
    if (!info->aConstraint[i].usable && read_offer(info, i).comparison)
      return true;
  return false;
}

/* Any other failure is left for the statement to meet when it runs. That goes for SQLITE_BUSY too,
 * which SQLite would turn into SQLITE_ERROR here, so that no application would try again. */
static bool ends_planning(int status) {
  int kind = status & 0xff;
  return kind == SQLITE_NOMEM || kind == SQLITE_INTERRUPT || kind == SQLITE_IOERR;
}

static int make_estimates(struct planned_table *planned, sqlite3_index_info *info,
                          struct error *error) {
  struct source_table *table = planned->listed;
  if (!is_join(info))
    planned->is_unreadable = false;
  if (!is_join(info) || planned->is_unreadable)
    return estimate_plan(table, info, NULL, error);
  struct source *source = NULL;
  int status = table->open(table, &source, error);
  if (status == SQLITE_OK)
    status = estimate_plan(table, info, source->rows > 0 ? source : NULL, error);
  source_finish(source);
  source_release(source);
  if (status == SQLITE_OK || ends_planning(status))
    return status;
  planned->is_unreadable = true;
  return estimate_plan(table, info, NULL, error);
}

int scan_plan_choose(sqlite3_vtab *base, struct planned_table *table, sqlite3_index_info *info) {
  struct choice choice = {table->connection->db, info, table->listed->columns,
                          .text = sqlite3_str_new(NULL)};
  info->orderByConsumed = info->nOrderBy > 0 && info->aOrderBy[0].iColumn == COLUMN_ROWID;
  sqlite3_str_appendf(choice.text, "%c%llx",
                      info->orderByConsumed && info->aOrderBy[0].desc ? '-' : '+', info->colUsed);
  take_constraints(&choice, true);
  take_constraints(&choice, false);
  info->idxStr = sqlite3_str_finish(choice.text);
  info->needToFreeIdxStr = true;
  struct error error;
  int status = info->idxStr ? make_estimates(table, info, &error) : SQLITE_NOMEM;
  bloom_filters_suspend(choice.db);
  if (status == SQLITE_OK || !info->idxStr)
    return status;
  sqlite3_free(info->idxStr);
  info->idxStr = NULL;
  info->needToFreeIdxStr = false;
  return error_to_table(&error, base);
}
