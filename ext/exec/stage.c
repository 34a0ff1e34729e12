/* Which kernel a stage runs. Unless it is told to wait for the compiler, it is interpreted, and
 * asks for a generated kernel when that would pay:
 *
 *   On a GPU             at its second run, since the host's cores are idle and compile for free.
 *   On the host's cores  once it has been interpreted for as long as compiling takes. A CPU device
 *                        then runs the kernel on the built-in device's memory. If that proves to be
 *                        slower, the stage goes back.
 *   In either place      as soon as one scan turns out to be long.
 *
 * Accumulators commute, so it takes the kernel up between any two launches. */
#include "base/parallel.h"
#include "codegen/memo.h"
#include "exec/account.h"
#include "exec/run.h"
#include "interpreter/interpreter.h"

#include <math.h>

static const double CPU_COMPILING_SECONDS = 0.6;
static const double LONG_SECONDS = 1.5;
static const double LONG_GPU_EFFORT = 2e9;

enum {
  TRIAL_RUNS = 3
};

static bool has_proved_slower(const struct account *account) {
  return account->compiled_runs >= TRIAL_RUNS && account->interpreted_pace > 0 &&
         account->compiled_pace > account->interpreted_pace;
}

/* The device that would compile for this run. False if there is none, or none yet. A CPU device
 * takes all cores, whatever the limit on threads. */
static bool find_compiler(const struct run *run, struct device_traits *device) {
  *device = *run->device;
  if (!device->builtin)
    return true;
  if (device_is_open(device))
    return device->host_memory &&
           (run->way.compile == COMPILE_MIDWAY || device->compute_units <= parallel_width());
  if (!run->explains)
    device_open_soon();
  return false;
}

struct attempt {
  struct run *run;
  struct stage *stage;
  struct device_traits device;
};

static bool recall(const struct run *run, struct fingerprint fingerprint, struct kernel *kernel) {
  struct program *program = memo_recall(run->arena, run->plan, fingerprint, kernel)
                                ? program_hold_built(kernel->source.key)
                                : NULL;
  if (program)
    arena_defer(run->arena, program_release, program);
  return program != NULL;
}

static void generate(void *context) {
  struct attempt *attempt = context;
  struct run *run = attempt->run;
  const struct pipeline *pipeline = attempt->stage->pipeline;
  struct fingerprint fingerprint =
      memo_fingerprint(run->arena, run->plan, pipeline, &attempt->device);
  struct kernel kernel = {0};
  bool is_recalled = !run->calls_user && recall(run, fingerprint, &kernel);
  if (!is_recalled || SIEVE_CHECKING) {
    struct hash recalled = kernel.source.key;
    kernel = kernel_generate(run->arena, run->plan, pipeline, &attempt->device);
    if (is_recalled && !hash_equal(recalled, kernel.source.key))
      arena_fail(run->arena, SQLITE_INTERNAL,
                 "a broken invariant: two kernels have one fingerprint");
    memo_keep(fingerprint, &kernel);
  }
  arena_check(run->arena, program_check(run->queue, kernel.source.key, run->arena->error));
  attempt->stage->generated = kernel;
}

static void lower(void *context) {
  struct attempt *attempt = context;
  struct run *run = attempt->run;
  attempt->stage->kernel =
      kernel_lower(run->arena, run->plan, attempt->stage->pipeline, run->device);
}

/* False if it declines, with the reason in the arena's error. */
static bool succeeds(void (*work)(void *), struct attempt attempt) {
  struct arena *arena = attempt.run->arena;
  int status = arena_run(arena, work, &attempt, arena->error);
  arena_check(arena, status == SIEVE_DECLINED ? SQLITE_OK : status);
  return status == SQLITE_OK;
}

static bool has_generated(const struct stage *stage) {
  return stage->generated.source.count > 0;
}

static void try_to_generate(struct run *run, struct stage *stage) {
  struct attempt attempt = {run, .stage = stage};
  if (run->way.compile == COMPILE_NEVER || stage->has_tried || has_proved_slower(stage->account) ||
      !find_compiler(run, &attempt.device))
    return;
  stage->has_tried = true;
  succeeds(generate, attempt);
}

static void take_generated(struct stage *stage) {
  stage->kernel = stage->generated;
  stage->program = stage->generated_program;
  stage->arguments = NULL;
}

static bool wants_kernel(const struct run *run, const struct stage *stage) {
  if (run->device->builtin)
    return stage->account->seconds >= CPU_COMPILING_SECONDS;
  return stage->account->seconds > 0 || stage->pipeline->effort > LONG_GPU_EFFORT;
}

static bool is_built(const struct stage *stage) {
  return has_generated(stage) && program_is_built(stage->generated.source.key);
}

void stage_choose(struct run *run, struct stage *stage, int number) {
  struct attempt attempt = {run, stage, *run->device};
  bool midway = run->way.compile == COMPILE_MIDWAY;
  stage->account = account_of(midway ? 0 : run->shape * 31 + (uint64_t)number + 2);
  if (run->way.compile == COMPILE_ALWAYS)
    generate(&attempt);
  else if (midway || wants_kernel(run, stage))
    try_to_generate(run, stage);
  if (run->way.compile == COMPILE_ALWAYS || (!midway && is_built(stage))) {
    take_generated(stage);
  } else if (!succeeds(lower, attempt)) {
    struct error reason = *run->arena->error;
    try_to_generate(run, stage);
    if (has_generated(stage) && !run->explains)
      program_in_arena(run->arena, run->queue, stage->generated.source);
    run->needs_compiler = has_generated(stage);
    if (!is_built(stage))
      arena_fail(run->arena, SIEVE_DECLINED, "%s", reason.message);
    take_generated(stage);
  }
}

void stage_open(struct run *run, struct stage *stage) {
  if (has_generated(stage) && !stage->generated_program)
    stage->generated_program = program_in_arena(run->arena, run->queue, stage->generated.source);
  if (!stage->kernel.interprets)
    stage->program = stage->generated_program;
  else if (!run->device->builtin && !stage->program)
    stage->program = program_in_arena(run->arena, run->queue, stage->kernel.source);
}

static void hasten_long_scan(struct run *run, struct stage *stage) {
  double left = stage->interpreted_seconds / fmax((double)stage->rows, 1) *
                (stage->pipeline->rows - (double)stage->rows);
  if (left < LONG_SECONDS)
    return;
  if (run->way.leaving_seconds > 0 && left > run->way.leaving_seconds &&
      (run->fills_sheet || run->result_rows == 0) && device_may_be_gpu() &&
      way_gpu_is_ready(run->arena, true))
    arena_fail(run->arena, GPU_IS_READY, "a GPU is ready");
  try_to_generate(run, stage);
  stage_open(run, stage);
}

void stage_review(struct run *run, struct stage *stage) {
  struct arena *arena = run->arena;
  if (!stage->kernel.interprets || stage->rows == 0)
    return;
  if (run->device->builtin)
    hasten_long_scan(run, stage);
  if (!stage->generated_program)
    return;
  /* A GPU's launches would otherwise all be queued before the compiler has ended. */
  arena_check(arena, run->way.compile == COMPILE_MIDWAY
                         ? queue_await_program(run->queue, stage->generated_program, arena->error)
                         : queue_finish(run->queue, arena->error));
  if (program_state(stage->generated_program) == PROGRAM_BUILT) {
    stage->interpreted_rows = stage->rows;
    take_generated(stage);
  }
}

static double better_pace(double known, double seconds, int64_t rows) {
  return fmin(known > 0 ? known : INFINITY, seconds / (double)rows);
}

void stage_note(const struct run *run, const struct stage *stage) {
  struct account *account = stage->account;
  if (run->way.compile == COMPILE_MIDWAY || run->way.compile == COMPILE_ALWAYS)
    return;
  if (!run->device->builtin) {
    account_charge(account, CPU_COMPILING_SECONDS);
    return;
  }
  account_charge(account, stage->interpreted_seconds);
  if (stage->generated_program && program_state(stage->generated_program) == PROGRAM_FAILED)
    account->seconds = 0;
  way_note_interpreted(stage->interpreted_seconds);
  if (stage->rows == 0 || stage->interpreted_rows > 0)
    return;
  if (stage->kernel.interprets) {
    account->interpreted_pace =
        better_pace(account->interpreted_pace, stage->interpreted_seconds, stage->rows);
  } else {
    account->compiled_pace =
        better_pace(account->compiled_pace, stage->compiled_seconds, stage->rows);
    account->compiled_runs++;
  }
}
