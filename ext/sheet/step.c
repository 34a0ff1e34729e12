#include "sheet/step.h"

#include "base/parallel.h"
#include "device/builtin.h"

enum {
  MOST_WORDS = 64, /* of a step's parameters */
  GROUP_SIZE = 128,
  ROWS_AN_ANSWER = 32 /* work-items that answer take turns at one word, so they are to be few */
};

_Static_assert(TYPE_INTEGER == SQLITE_INTEGER && TYPE_FLOAT == SQLITE_FLOAT &&
                   TYPE_NULL == SQLITE_NULL && (int)VIEW_DOUBLE == LAYOUT_DOUBLE &&
                   (int)VIEW_CODES == LAYOUT_DICTIONARY,
               "kernels number types and layouts as the host does");

struct column column_of(const struct field *field) {
  const struct layout *layout = &field->layout;
  return (struct column){field->words,
                         field->types,
                         layout->width,
                         layout->kind,
                         layout->base,
                         as_long(decimal_power(layout->scale)),
                         layout->kind == LAYOUT_DICTIONARY                            ? SQLITE_TEXT
                         : layout->kind == LAYOUT_INTEGER || layout->whole_is_integer ? TYPE_INTEGER
                                                                                      : TYPE_FLOAT};
}

union parameter {
  struct device_buffer *array;
  void *address;
  uint64_t bits;
};

struct sharing {
  const struct site *site;
  const struct sheet_step *step;
  int64_t rows;
  union parameter parameters[MOST_WORDS];
};

static int run_range(void *context, int64_t number, int worker, struct error *error) {
  const struct sharing *sharing = context;
  int64_t size = sharing->site->range_rows, first = number * size;
  int status = worker == 0 && number > 0 ? queue_poll(sharing->site->queue, error) : SQLITE_OK;
  if (status == SQLITE_OK)
    sharing->step->run(
        sharing->parameters,
        (struct stretch){first, min(first + size, sharing->rows), 1, number, size, sharing->rows});
  return status;
}

static int run_ranges(void *context, struct error *error) {
  const struct sharing *sharing = context;
  return parallel_for(site_ranges(sharing->site, sharing->rows), run_range, context, error);
}

static int run_on_host(struct sharing *sharing, struct error *error) {
  for (int i = 0; sharing->step->words[i]; i++)
    if (sharing->step->words[i] == 'a')
      sharing->parameters[i].address = device_buffer_address(sharing->parameters[i].array);
  return queue_call(sharing->site->queue, run_ranges, sharing, error);
}

static int run_on_gpu(const struct sharing *sharing, struct error *error) {
  const struct site *site = sharing->site;
  const struct sheet_step *step = sharing->step;
  struct argument arguments[MOST_WORDS + 2];
  int count = 0;
  for (; step->words[count]; count++)
    arguments[count] = step->words[count] == 'a'
                           ? (struct argument){.buffer = sharing->parameters[count].array}
                           : (struct argument){.bits = sharing->parameters[count].bits};
  int64_t rows_an_item = 1;
  for (int i = 0; i < count && site->answers; i++)
    rows_an_item = arguments[i].buffer == site->answers ? ROWS_AN_ANSWER : rows_an_item;
  arguments[count++] = (struct argument){.bits = (uint64_t)sharing->rows};
  arguments[count++] =
      (struct argument){.bits = step->takes_ranges ? (uint64_t)site->range_rows : 0};
  int64_t items =
      step->takes_ranges ? site_ranges(site, sharing->rows) : sharing->rows / rows_an_item;
  struct grid grid = grid_for(queue_traits(site->queue),
                              (struct workload){(double)items, .gpu_group_size = GROUP_SIZE});
  grid.brief = true; /* the profile times whole steps by the clock */
  return queue_launch(site->queue, site->program, step->name, arguments, count, grid, error);
}

void site_run(struct site *site, const struct sheet_step *step, int64_t rows,
              const void *arguments) {
  struct arena *arena = &site->store->arena;
  struct sharing sharing = {site, step, rows, {{0}}};
  assert(strlen(step->words) <= MOST_WORDS);
  memcpy(sharing.parameters, arguments, strlen(step->words) * sizeof(union parameter));
  if (rows > 0)
    arena_check(arena, site_is_gpu(site) ? run_on_gpu(&sharing, arena->error)
                                         : run_on_host(&sharing, arena->error));
}

struct device_buffer *site_ask(struct site *site) {
  site_free(site, site->answers);
  site->answers = NULL;
  return site->answers = site_array_of(site, &(struct answers){0}, 1, sizeof(struct answers));
}

struct answers site_answers(struct site *site) {
  struct answers answers;
  site_read(site, site->answers, 0, &answers, sizeof answers);
  return answers;
}
