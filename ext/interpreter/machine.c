/* One launch of the interpreter: a machine for each work-item, and the rows that each takes. */
#include "base/parallel.h"
#include "device/builtin.h"
#include "interpreter/machine_state.h"

#include <stdlib.h>
#include <string.h>

enum {
  REGISTER_BYTES = 384 << 10, /* of all together, so that they stay in a core's own cache */
  ROWS_A_POLL = 1 << 16,
  TURNS_AN_ITEM = 16,
  MOST_ROWS_A_TURN = 8 * BLOCK_ROWS,
  KEPT_WORDS = 1 << 14 /* of the result rows that a work-item meets while it counts them */
};

/* What the machines of one launch share. */
struct crew {
  struct queue *queue;
  const struct interpretation *launch;
  _Atomic int64_t next_row; /* of a sink that takes rows in any order */
  atomic_bool locks[TABLE_REGIONS];
  bool counts;    /* result rows, before any is written */
  uint64_t *kept; /* meanwhile: KEPT_WORDS for each work-item, or NULL */
  int status;     /* of the last poll, with its `error` */
  struct error error;
};

static void stop(const struct crew *crew) {
  __atomic_store_n(&crew->launch->header->stopped, 1, __ATOMIC_RELAXED);
}

static void poll_interrupt(void *context) {
  struct crew *crew = context;
  if (crew->status == SQLITE_OK &&
      (crew->status = queue_poll(crew->queue, &crew->error)) != SQLITE_OK)
    stop(crew);
}

bool machine_may_go_on(struct machine *machine, int rows) {
  if (machine->polls && (machine->unpolled_rows += rows) >= ROWS_A_POLL) {
    machine->unpolled_rows = 0;
    poll_interrupt(machine->crew);
  }
  return !__atomic_load_n(&machine->launch->header->stopped, __ATOMIC_RELAXED);
}

bool machine_may_step(struct machine *machine, int steps) {
  int64_t most = (int64_t)machine->launch->kernel->most_steps->bits;
  if ((machine->steps += steps) > most && most > 0)
    stop(machine->crew);
  return machine_may_go_on(machine, steps);
}

/* A loop may fill a vector however few rows are scanned. */
static int vector_room(const struct interpretation *launch) {
  const struct bytecode *code = launch->kernel->bytecode;
  size_t row_bytes = sizeof(union word) * (size_t)(code->register_count - code->single_count);
  int64_t rows = launch->kernel->most_steps ? INT64_MAX : launch->end - launch->begin;
  int room = MOST_VECTOR_ROWS;
  while (room > FLAG_ROWS && (room * row_bytes > REGISTER_BYTES || room / 2 >= rows))
    room /= 2;
  return room;
}

static bool machine_start(struct machine *machine) {
  const struct interpretation *launch = machine->launch;
  const struct bytecode *code = launch->kernel->bytecode;
  machine->room = vector_room(launch);
  size_t words = (size_t)code->register_count * (size_t)(machine->room + REGISTER_GAP);
  size_t bytes =
      sizeof(struct workspace) + (words + (size_t)code->most_inputs) * sizeof(union word);
  if (posix_memalign((void **)&machine->workspace, _Alignof(struct workspace), bytes) != 0)
    return false;
  machine->registers = (union word *)(machine->workspace + 1);
  machine->key = &machine->registers[words].bits;
  for (const struct uniform *u = code->uniforms; u < code->uniforms + code->uniform_count; u++) {
    union word value = {.bits = u->value.node ? u->value.node->bits : u->value.bits};
    if (u->value.array)
      value.address = machine_array(machine, u->value.array);
    union word *target = machine_register(machine, u->target);
    for (int i = 0; i < (u->single ? 1 : machine->room); i++)
      target[i] = value;
  }
  return machine->pipeline->sink != SINK_GROUP_TABLE ||
         groups_begin(machine, (launch->end - launch->begin) / launch->items);
}

static void scan(struct machine *machine, int64_t begin, int64_t end, int64_t last_place) {
  const struct instruction *instructions = machine->launch->kernel->bytecode->instructions;
  int step = instructions->sifting ? BLOCK_ROWS : machine->room;
  for (machine->first = begin; machine->first < end && machine->sink.place <= last_place;
       machine->first += step) {
    int count = end - machine->first < step ? (int)(end - machine->first) : step;
    if (!machine_may_go_on(machine, count))
      return;
    machine_run(machine, instructions, count);
  }
}

static void scan_share(struct machine *machine, int64_t last_place) {
  const struct interpretation *launch = machine->launch;
  int64_t rows = launch->end - launch->begin;
  scan(machine, launch->begin + rows * machine->item / launch->items,
       launch->begin + rows * (machine->item + 1) / launch->items, last_place);
}

static int64_t kept_rows(const struct machine *machine) {
  int words = machine->pipeline->word_count;
  return machine->crew->kept ? KEPT_WORDS / (words > 0 ? words : 1) : -1;
}

static uint64_t *kept_words(const struct machine *machine) {
  return machine->crew->kept + (size_t)machine->item * KEPT_WORDS;
}

static void count_rows(struct machine *machine) {
  machine->sink =
      (struct sink_state){.window = kept_words(machine), .window_rows = kept_rows(machine)};
  scan_share(machine, INT64_MAX);
  machine->launch->places[machine->item] = (uint64_t)machine->sink.place;
}

/* Rows that were all kept need no second scan. */
static void write_counted_rows(struct machine *machine) {
  const struct interpretation *launch = machine->launch;
  for (int before = 0; before < machine->item; before++)
    machine->sink.place += (int64_t)launch->places[before];
  int64_t first = machine->sink.place, count = (int64_t)launch->places[machine->item];
  if (machine->item == launch->items - 1)
    launch->header->rows = (uint64_t)(first + count);
  int64_t window_end = launch->window_start + launch->window_rows;
  int64_t end = first + count < window_end ? first + count : window_end;
  int64_t words = machine->pipeline->word_count;
  if (end <= first || end <= launch->window_start)
    return;
  if (count <= kept_rows(machine))
    memcpy(launch->window + first * words, kept_words(machine),
           (size_t)((end - first) * words) * sizeof(uint64_t));
  else
    scan_share(machine, end - 1);
}

/* Several work-items first count their rows. A lone one only writes. */
static void scan_in_order(struct machine *machine) {
  const struct interpretation *launch = machine->launch;
  machine->sink = (struct sink_state){.window = launch->window,
                                      .window_start = launch->window_start,
                                      .window_rows = launch->window_rows};
  if (machine->crew->counts) {
    count_rows(machine);
  } else if (launch->items > 1) {
    write_counted_rows(machine);
  } else {
    scan_share(machine, INT64_MAX);
    launch->header->rows = (uint64_t)machine->sink.place;
  }
}

static void scan_in_turns(struct machine *machine) {
  const struct interpretation *launch = machine->launch;
  int64_t turn = (launch->end - launch->begin) / launch->items / TURNS_AN_ITEM + 1;
  if (!launch->kernel->most_steps)
    turn = (turn / MOST_VECTOR_ROWS + 1) * MOST_VECTOR_ROWS;
  turn = turn < MOST_ROWS_A_TURN ? turn : MOST_ROWS_A_TURN;
  turn = launch->items == 1 ? launch->end - launch->begin : turn;
  for (int64_t begin; (begin = atomic_fetch_add(&machine->crew->next_row, turn)) < launch->end;)
    scan(machine, begin, begin + turn < launch->end ? begin + turn : launch->end, INT64_MAX);
}

static int run_item(void *context, int64_t item, int worker, struct error *error) {
  struct crew *crew = context;
  const struct pipeline *pipeline = crew->launch->kernel->bytecode->pipeline;
  struct machine machine = {crew->launch, pipeline,  crew,
                            crew->locks,  (int)item, .polls = worker == 0};
  bool started = machine_start(&machine);
  if (started && pipeline->sink == SINK_ROWS)
    scan_in_order(&machine);
  else if (started)
    scan_in_turns(&machine);
  groups_end(&machine);
  join_table_end(&machine);
  free(machine.workspace);
  return started ? SQLITE_OK : error_no_memory(error);
}

static int run_items(void *context, struct error *error) {
  struct crew *crew = context;
  int status = parallel_for_watched(crew->launch->items, run_item, poll_interrupt, crew, error);
  if (crew->status == SQLITE_OK)
    return status;
  *error = crew->error;
  return crew->status;
}

int interpreter_launch(struct queue *queue, const struct interpretation *launch,
                       struct error *error) {
  struct interpretation own = *launch;
  int threads = queue_traits(queue)->compute_units;
  bool gives_rows = launch->kernel->bytecode->pipeline->sink == SINK_ROWS;
  if (!gives_rows && own.items > threads)
    own.items = threads;
  struct crew crew = {queue, &own, .next_row = launch->begin};
  int status = SQLITE_OK;
  if (gives_rows && own.items > 1 && own.window_start == 0) {
    crew.counts = true;
    crew.kept = malloc((size_t)own.items * KEPT_WORDS * sizeof *crew.kept);
    status = crew.kept ? queue_call(queue, run_items, &crew, error) : error_no_memory(error);
    crew.counts = false;
  }
  if (status == SQLITE_OK)
    status = queue_call(queue, run_items, &crew, error);
  free(crew.kept);
  return status;
}
