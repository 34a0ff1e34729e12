#include "exec/way.h"

#include "device/builtin.h"
#include "interpreter/interpreter.h"
#include "kernels.h"
#include "sheet/store.h"

#include <stdatomic.h>

static const double OPENING_SECONDS = 0.5;

static _Atomic double interpreted_seconds;

struct way way_allowed(struct connection *connection, bool calls_user, struct error *reason) {
  enum builtin_use use = calls_user ? BUILTIN_NEVER : builtin_use();
  enum compile compile = use == BUILTIN_NEVER ? COMPILE_ALWAYS : connection->compile;
  if (!device_may_exist(reason))
    return use == BUILTIN_FREELY || compile == COMPILE_NEVER ? WAY_ALONE : (struct way){0};
  bool insists = connection->offload != OFFLOAD_AUTO || use == BUILTIN_ON_REQUEST;
  if (compile == COMPILE_ALWAYS || (compile == COMPILE_AUTO && insists))
    return (struct way){VENUE_DEVICE, .compile = COMPILE_ALWAYS};
  if (compile == COMPILE_NEVER && !device_may_be_gpu())
    return WAY_ALONE;
  return (struct way){insists || compile == COMPILE_MIDWAY ? VENUE_GPU_IF_ANY : VENUE_EITHER,
                      .compile = compile};
}

struct queue *way_open_queue(struct arena *arena, enum venue venue, struct interrupt interrupt) {
  struct queue *queue = NULL;
  if (venue != VENUE_BUILTIN && (venue != VENUE_EITHER || device_may_be_gpu())) {
    int status = queue_open(interrupt, &queue, arena->error);
    arena_check(arena, status == SIEVE_DECLINED && venue != VENUE_DEVICE ? SQLITE_OK : status);
  }
  if (venue != VENUE_DEVICE && !(queue && queue_traits(queue)->is_gpu)) {
    queue_close(queue);
    arena_check(arena, queue_open_builtin(interrupt, &queue, arena->error));
  }
  arena_defer(arena, queue_close, queue);
  return queue;
}

/* Those of the interpreter for each sink, the one that clears tables, and that of sheets. */
enum {
  PROGRAM_COUNT = SINK_ROWS + 3
};

static struct program_parts basic_source(struct arena *arena, const struct device_traits *device,
                                         int number) {
  if (number == PROGRAM_COUNT - 1 && store_suits(device))
    return store_kernels();
  return number <= SINK_ROWS ? interpreter_source(arena, number, device) : fill_source();
}

/* The programs are held for good, so none is evicted, and a build that failed is not repeated. */
static bool has_built_interpreter(struct arena *arena) {
  static struct program *_Atomic held[PROGRAM_COUNT];
  struct queue *queue = NULL;
  bool built = true;
  for (int i = 0; i < PROGRAM_COUNT; i++) {
    if (!held[i]) {
      queue = queue ? queue : way_open_queue(arena, VENUE_DEVICE, (struct interrupt){0});
      struct program_parts source = basic_source(arena, queue_traits(queue), i);
      struct program *program;
      arena_check(arena, program_open_parts(queue, &source, &program, arena->error));
      if (!atomic_compare_exchange_strong(&held[i], &(struct program *){NULL}, program))
        program_release(program);
    }
    built &= program_state(held[i]) == PROGRAM_BUILT;
  }
  return built;
}

bool way_gpu_is_ready(struct arena *arena, bool urgent) {
  struct device_traits device;
  if (device_is_open(&device))
    return device.is_gpu && has_built_interpreter(arena);
  if (urgent || interpreted_seconds >= OPENING_SECONDS)
    device_open_soon();
  return false;
}

void way_prepare(struct arena *arena, struct queue *queue, bool waits) {
  for (int i = 0; i < PROGRAM_COUNT && queue_traits(queue)->is_gpu; i++) {
    struct program *program =
        program_in_arena(arena, queue, basic_source(arena, queue_traits(queue), i));
    if (waits && queue_await_program(queue, program, arena->error) == SQLITE_INTERRUPT)
      arena_check(arena, SQLITE_INTERRUPT);
  }
}

void way_note_interpreted(double seconds) {
  interpreted_seconds = interpreted_seconds + seconds;
}

struct program *program_in_arena(struct arena *arena, struct queue *queue,
                                 struct program_parts source) {
  struct program *program;
  arena_check(arena, program_open_parts(queue, &source, &program, arena->error));
  arena_defer(arena, program_release, program);
  return program;
}

struct program_parts fill_source(void) {
  static const char *const text = kernel_standalone_fill;
  return (struct program_parts){&text, 1, hash_bytes(text, KERNEL_STAMP_BYTES)};
}
