#include "udf/scan.h"

#include "base/counters.h"
#include "exec/run.h"
#include "front/token.h"
#include "plan/planner.h"
#include "rewrite/statement.h"
#include "udf/rows.h"

#include <math.h>

#define TEXT_FILL 0.9 /* of its room, that the next window's text is meant to take */

static const char no_plain_scan[] = "it is no plain scan of columns that Sieve holds";

struct user_scan {
  struct job *job;
  const char *sql; /* see wrap_query() */
  const struct user_input *inputs;
  int input_count;
  const char *declined; /* why SQLite has to bring the rows, or NULL */

  struct user_rows *rows;
  struct run run;
  int64_t most_window_rows;
  struct span span;
  int64_t span_rows, span_taken;
  struct window first; /* until it is asked for */
  bool began;
};

/* The binder merges a query that only filters, joins and projects into the one around it. The
 * arguments of these aggregates are then the query's own expressions. */
static const char *wrap_query(const struct user_scan *scan, const char *sql, int columns,
                              bool skips_nulls) {
  struct arena *arena = &scan->job->arena;
  const char *end = sql;
  for (struct token token = token_next(sql); token.kind != TOKEN_END && !token_is(token, ";");
       token = token_next(end))
    end = token.end;
  sqlite3_str *out = arena_builder(arena);
  for (int i = 0; i < columns; i++)
    sqlite3_str_appendf(out, "%sc%d", i == 0 ? "WITH sieve_input(" : ", ", i);
  sqlite3_str_appendf(out, ") AS (%.*s) SELECT ", (int)(end - sql), sql);
  for (int i = 0; i < scan->input_count; i++)
    sqlite3_str_appendf(out, "count(c%d), ", scan->inputs[i].column);
  sqlite3_str_appendall(out, "count(*) FROM sieve_input");
  for (int i = 0; i < scan->input_count && skips_nulls; i++)
    sqlite3_str_appendf(out, " %s c%d NOTNULL", i == 0 ? "WHERE" : "AND", scan->inputs[i].column);
  return arena_text(arena, out);
}

static void bind_rows(struct user_scan *scan) {
  struct arena *arena = &scan->job->arena;
  struct single_block bound = statement_block(scan->job->connection, arena, scan->sql);
  bool served = false;
  for (int i = 0; i < bound.block->relation_count; i++)
    served |= bound.block->relations[i]->table != NULL;
  if (!served)
    arena_fail(arena, SIEVE_DECLINED, "%s", no_plain_scan);
  size_t count = (size_t)scan->input_count;
  struct expr **values = (struct expr **)arena_array(arena, count, sizeof(void *));
  const struct user_parameter **parameters =
      (const struct user_parameter **)arena_array(arena, count, sizeof(void *));
  for (size_t i = 0; i < count; i++) {
    values[i] = bound.block->outputs[bound.results[i]]->arguments[0];
    parameters[i] = scan->inputs[i].parameter;
  }
  scan->rows = user_rows_create(arena, bound.block, values, parameters, scan->input_count);
}

static void build_tables(struct user_scan *scan) {
  run_tables(&scan->run);
  scan->most_window_rows = scan->run.window_rows;
}

/* Writes the span's next rows. False if a grouping was full, and the scan starts again. */
static bool write_window(struct user_scan *scan, struct window *window) {
  struct run *run = &scan->run;
  const struct array *array = scan->rows->notes;
  size_t offset = array ? run->offsets[array->number] : 0;
  struct row_notes notes = {0};
  struct header header;
  if (array)
    scratch_clear(run, offset, sizeof notes);
  launch_rows(run, run_last_stage(run), &scan->span, scratch_window(run, scan->span_taken));
  scratch_read(run, run->header_offset, &header, sizeof header);
  if (run_grow(run, &header)) {
    build_tables(scan);
    scan->span = (struct span){0};
    return false;
  }
  if (array)
    scratch_read(run, offset, &notes, sizeof notes);
  scan->span_rows = (int64_t)header.rows;
  int64_t left = scan->span_rows - scan->span_taken;
  *window = (struct window){left < run->window_rows ? left : run->window_rows,
                            run->scratch,
                            run->header_offset + sizeof header,
                            offset + sizeof notes,
                            notes.text_bytes,
                            notes.has_null};
  return true;
}

/* Sizes the next window by this one's text. If that had no room, the rows are written again. */
static bool text_fits(struct user_scan *scan, const struct window *window) {
  struct run *run = &scan->run;
  if (window->text_bytes == 0)
    return true;
  size_t room = scan->rows->text_room->bits;
  if (window->text_bytes > room && window->rows == 1) {
    user_rows_make_room(scan->rows, window->text_bytes);
    build_tables(scan);
    /* This counts the rows again. */
    launch_rows(run, run_last_stage(run), &scan->span, scratch_window(run, 0));
  }
  double rows = TEXT_FILL * (double)window->rows * (double)room / (double)window->text_bytes;
  run->window_rows = (int64_t)fmax(fmin(rows, (double)scan->most_window_rows), 1);
  return window->text_bytes <= room;
}

static struct window next_window(struct user_scan *scan) {
  struct run *run = &scan->run;
  struct window window = {0};
  while (window.rows == 0) {
    if (connection_interrupted(run->connection))
      arena_fail(run->arena, SQLITE_INTERRUPT, "interrupted");
    if (scan->span_taken == scan->span_rows) {
      scan->span_taken = scan->span_rows = 0;
      if (!span_next(run, run_last_stage(run), &scan->span))
        break;
    }
    if (write_window(scan, &window) && !text_fits(scan, &window))
      window.rows = 0;
  }
  scan->span_taken += window.rows;
  run->result_rows += window.rows;
  return window;
}

/* Whatever declines does so by the first window. */
static void start(void *context) {
  struct user_scan *scan = context;
  struct job *job = scan->job;
  struct run *run = &scan->run;
  arena_check(&job->arena, connection_require_utf8(job->connection, job->arena.error));
  bind_rows(scan);
  *run = (struct run){.connection = job->connection,
                      .arena = &job->arena,
                      .way = {VENUE_DEVICE, COMPILE_ALWAYS, 0},
                      .queue = job->queue,
                      .device = job->device};
  double begun = clock_seconds();
  struct plan *plan = plan_block(&(struct plan_request){job->connection,
                                                        &job->arena,
                                                        &scan->rows->block,
                                                        {0},
                                                        statement_nested,
                                                        .device = job->device,
                                                        .careful = true});
  run->plan = plan;
  run->plan_seconds = clock_seconds() - begun;
  run_place(run, plan);
  run_generate(run);
  run_compile(run);
  build_tables(scan);
  scan->first = next_window(scan);
}

struct user_scan *user_scan_open(struct job *job, sqlite3_stmt *query, const char *sql,
                                 const struct user_input *inputs, int count, bool skips_nulls) {
  struct arena *arena = &job->arena;
  struct connection *connection = job->connection;
  struct user_scan *scan = ARENA_NEW(arena, struct user_scan);
  *scan = (struct user_scan){.job = job, .inputs = inputs, .input_count = count};
  if (connection->offload == OFFLOAD_NEVER)
    scan->declined = "offload is never";
  else if (sqlite3_bind_parameter_count(query) > 0)
    scan->declined = "it has parameters";
  else if (!connection->tables)
    scan->declined = no_plain_scan;
  if (scan->declined)
    return scan;
  scan->sql = wrap_query(scan, sql, sqlite3_column_count(query), skips_nulls);
  source_tables_hold(connection);
  arena_defer(arena, source_tables_release, connection);
  int status = arena_run(arena, start, scan, arena->error);
  if (status == SIEVE_DECLINED || status == SQLITE_ERROR)
    scan->declined = arena_printf(arena, "%s", arena->error->message);
  else
    arena_check(arena, status);
  return scan;
}

bool user_scan_serves(const struct user_scan *scan) {
  return !scan->declined;
}

struct window user_scan_next(struct user_scan *scan) {
  bool began = scan->began;
  scan->began = true;
  return began ? next_window(scan) : scan->first;
}

int64_t user_scan_known_rows(const struct user_scan *scan) {
  const struct pipeline *last = run_last_stage(&scan->run)->pipeline;
  return last->steps.count == 0 ? (int64_t)last->rows : scan->span_rows;
}

void user_scan_report(struct user_scan *scan, int64_t rows, double seconds) {
  struct job *job = scan->job;
  struct report *profile = &job->connection->profile;
  arena_check(&job->arena, queue_finish(job->queue, job->arena.error));
  report_clear(profile);
  if (scan->declined)
    job_report_at(job, "sqlite", "fetch",
                  arena_printf(&job->arena, "the query's rows, since %s", scan->declined), seconds,
                  rows);
  else
    run_describe(&scan->run, profile, true);
}
