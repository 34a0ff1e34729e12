/* A run: one plan on the device, with its programs and its scratch buffer.
 *
 * The scratch buffer holds every array but the columns, in this order: those to clear, the header,
 * the window of result rows, the places of kernels/sink/rows.cl, those that need no clearing, and
 * the host's tables. So one launch clears, one write uploads, and one read returns a small result.
 *
 * All of this runs inside arena_run(). */
#ifndef SIEVE_EXEC_RUN_H
#define SIEVE_EXEC_RUN_H

#include "codegen/kernel.h"
#include "column/batch.h"
#include "exec/way.h"

/* The status of a run that must be planned again with `careful` set; see plan/group/sum.c. */
#define SUMS_IN_DOUBT (-3)

/* That of a long one which would end sooner if it started again on the GPU. */
#define GPU_IS_READY (-4)

/* A pipeline that the result needs. */
struct stage {
  const struct pipeline *pipeline;
  struct kernel kernel;
  struct program *program;
  struct argument *arguments;
  double found_effort_a_row; /* if a launch has shown the estimate to be too low */
  bool samples;              /* it scans only the two ends of each batch: one row in SAMPLE_SHARE */

  struct kernel generated; /* if it has a source: what replaces an interpreted `kernel` */
  struct program *generated_program;
  bool has_tried; /* to generate it */
  struct account *account;
  int64_t interpreted_rows;                     /* before it was replaced in mid-scan */
  double interpreted_seconds, compiled_seconds; /* on the built-in device */

  int64_t rows, bytes; /* scanned so far */
  double load_seconds;
  struct launches {
    int first, end;
  } * launches;
  int launches_count;
};

/* The rows of one launch. A zeroed struct stands before the first. */
struct span {
  const struct batch *batch; /* NULL in a scan of cells */
  int64_t begin, end;
  bool has_run; /* to its end, so it stays as it is */
  const struct batch *batches;
  int next_batch, batch_count;
  int64_t batch_end;
  int64_t last_sample; /* where that begins, once the batch's first has been cut */
};

/* Where a launch writes some of a span's result rows: at most so many, from `start` on. */
struct row_window {
  struct device_buffer *buffer;
  size_t offset;
  int64_t start, rows;
};

struct run {
  struct connection *connection;
  struct arena *arena;
  const struct plan *plan;
  uint64_t shape; /* the block's */
  struct way way;
  bool explains;       /* so it starts nothing */
  bool calls_user;     /* so its device may be another than the chosen one */
  bool fills_sheet;    /* so no row goes out before the last is found */
  bool needs_compiler; /* it was declined only until a kernel is built */
  struct queue *queue;
  const struct device_traits *device;
  struct stage *stages; /* in order */
  int stage_count;
  struct stage *histogram; /* of plan->top, if any */
  struct program *fill;

  int retries; /* after the device was full; this one and the next three are run_place()'s */
  int64_t batch_rows;
  size_t pass_bytes, most_scratch_bytes;
  bool scratch_in_host;

  struct device_buffer *scratch;
  struct device_buffer **held; /* by the launch being put together */
  int held_count;
  bool *needed;     /* by array */
  size_t *offsets;  /* by array */
  void **addresses; /* by array, for the interpreter */
  size_t header_offset, places_offset;
  int64_t window_rows;

  size_t cleared_bytes; /* this one and those below are for the profile */
  int64_t result_rows;
  double plan_seconds;
};

/* run.c */

/* Writes the kernels of the pipelines that the result needs. */
void run_generate(struct run *run);

/* Starts to build their programs. */
void run_compile(struct run *run);

/* Starts afresh, and queues every stage but the last. */
void run_tables(struct run *run);

/* The same for the stages whose tables `end` may read. */
void run_tables_before(struct run *run, const struct stage *end);

/* If the header names a hashed group table that is full, enlarges it and returns true. Fails with
 * SUMS_IN_DOUBT if it says that. */
bool run_grow(struct run *run, const struct header *header);

/* For a row whose plan->ambiguous_word is set. */
_Noreturn void run_decline_ambiguous(struct run *run);

/* Gives group tables from the start the cells that they needed the last time. */
void run_recall_growth(const struct run *run);

static inline struct stage *run_last_stage(const struct run *run) {
  return &run->stages[run->stage_count - 1];
}

/* stage.c */

/* Sets the kernel of the plan's pipeline with this number, and then opens its programs. */
void stage_choose(struct run *run, struct stage *stage, int number);
void stage_open(struct run *run, struct stage *stage);

/* Call it before each span. It may change the kernel, or fail with GPU_IS_READY. */
void stage_review(struct run *run, struct stage *stage);

/* Learns from a run that has ended. */
void stage_note(const struct run *run, const struct stage *stage);

/* scratch.c */

/* Places the arrays, uploads the tables and clears what needs it. */
void scratch_prepare(struct run *run);
struct row_window scratch_window(const struct run *run, int64_t start);
void scratch_clear(struct run *run, size_t offset, size_t bytes);
void scratch_read(struct run *run, size_t offset, void *bytes, size_t length);

/* Waits for the launches, and says whether one stopped itself. Later ones run as usual. */
bool scratch_take_stopped(struct run *run);

/* Releases the buffer, and stops the launches that still use it if the device allows that. */
void scratch_abandon(struct run *run);

/* span.c */

enum {
  SAMPLE_SHARE = 64
};

const struct batch *run_batches(struct run *run, const struct input *input, int64_t most_rows,
                                int *count);

/* About how many rows the stage visits for each that it scans. */
double stage_effort_a_row(const struct stage *stage);

/* Moves to the next rows that the stage has to scan. False after the last. */
bool span_next(struct run *run, struct stage *stage, struct span *span);

/* Drops the parts at both ends of [end, batch_end) that the filters rule out by their bounds. */
void span_narrow(struct run *run, const struct pipeline *pipeline, struct span *span);

/* The layout of the scanned column that a filter keeps a range of; else NULL. */
const struct layout *ranged_column(const struct pipeline *pipeline, const struct node *filter);

/* Ends a span much earlier, and shortens the stage's later ones. It must not be the least. */
void span_shrink(const struct run *run, struct stage *stage, struct span *span);
bool span_is_least(const struct run *run, const struct span *span);

/* launch.c */

/* The most work-items of a launch that returns rows. */
enum {
  MOST_ROW_ITEMS = 1 << 18
};

/* Releases the buffers in run->held. */
void launch_release_held(struct run *run);

/* Queues a stage whose sink is a table, over all its rows. */
void launch_stage(struct run *run, struct stage *stage);

/* Queues what writes a window of the span's rows, and their count. The
 * first call for a span may shrink it. */
void launch_rows(struct run *run, struct stage *stage, struct span *span, struct row_window window);

/* batches.c */

/* The batches of a stage's input, less some parts that its filters rule out. */
const struct batch *batches_to_scan(struct run *run, const struct stage *stage, int *count);

/* Call it when the stage has scanned a batch. Takes NULL. */
void batch_pass_on(const struct stage *stage, const struct batch *batch);

/* passes.c */

/* Decides what lies where. Call it before run_generate(). */
void run_place(struct run *run, struct plan *plan);

/* The most rows of a batch that one launch may scan; INT64_MAX if no column comes in passes. */
int64_t pass_rows(const struct run *run, const struct stage *stage, const struct batch *batch);

/* What a launch over the span reads for one of its kernel's columns. The caller releases it. */
struct device_buffer *column_buffer(struct run *run, const struct stage *stage,
                                    const struct array *array, const struct batch *batch,
                                    const struct span *span);

/* Where a column lies, in words; NULL if it is whole and on the device. */
const char *residence_note(struct run *run, const struct array *array);

/* top.c */

/* Lowers the threshold of plan->top until few rows beyond those wanted lie under it. False if ties
 * leave many. */
bool top_select(struct run *run);

/* describe.c */

/* Appends the run's steps; with `measured`, what they took too. */
void run_describe(struct run *run, struct report *report, bool measured);

#endif
