
#include "host/nested.h"
#include "host/options.h"
#include "host/system_table.h"
#include "register.h"
#include "rewrite/statement.h"
#include "udf/programs.h"

enum {
  NESTING_LIMIT = 16
};

struct produced {
  struct system_table_scan *scan;
  const struct value *row;
};

static void add_output(void *context) {
  const struct produced *output = context;
  system_table_add(output->scan, output->row);
}

/* The job has an arena of its own to leave, so a failure must not jump past it. */
static int take_row(void *scan, const struct value *row, struct error *error) {
  struct produced output = {scan, row};
  return arena_run(output.scan->arena, add_output, &output, error);
}

static const char *text_argument(const struct system_table_scan *scan, int index) {
  if (scan->arguments[index].type != SQLITE_TEXT)
    arena_fail(scan->arena, SQLITE_ERROR, "the arguments must be a definition's name and a query");
  return (const char *)scan->arguments[index].bytes;
}

static void run_task(struct system_table_scan *scan, enum definition_kind kind,
                     struct user_task task) {
  struct arena *arena = scan->arena;
  struct connection *connection = scan->connection;
  bool maps = kind == DEFINITION_MAP_REDUCE;
  const struct definition *definition = definition_find(connection, text_argument(scan, 0));
  if (!definition || definition->function.kind != kind)
    arena_fail(arena, SQLITE_ERROR, "%s was not defined by sieve_define_%s()",
               text_argument(scan, 0), maps ? "map_reduce" : "kernels");
  if (connection->nesting >= NESTING_LIMIT)
    arena_fail(arena, SQLITE_ERROR, "queries are nested more than %d deep", NESTING_LIMIT);
  task.sql = text_argument(scan, 1);
  arena_check(arena, statement_prepare(connection, task.sql, &task.input, arena->error));
  connection->nesting++;
  int status =
      job_run(connection, definition, maps ? user_map_reduce : user_kernels, &task, arena->error);
  connection->nesting--;
  sqlite3_finalize(task.input);
  arena_check(arena, status);
}

static void fill_map_reduce(struct system_table_scan *scan) {
  run_task(scan, DEFINITION_MAP_REDUCE, (struct user_task){.take_row = take_row, .context = scan});
}

static void read_stages(const struct options *options, struct user_task *task) {
  const struct option *option = options_find(options, "stages");
  struct options list = option ? options_within(options, option) : (struct options){0};
  struct user_stage *stages = arena_array(options->arena, list.count, sizeof *stages);
  for (int i = 0; i < list.count; i++) {
    const char *json =
        strcmp(list.items[i].kind, "object") ? "" : (const char *)list.items[i].value.bytes;
    struct options stage =
        options_parse_text(options->connection, options->arena, json, "kernel, groups, group_size");
    stages[i] = (struct user_stage){options_text(&stage, "kernel", ""),
                                    options_integer(&stage, "groups", 1, INT32_MAX, 0),
                                    options_integer(&stage, "group_size", 1, INT32_MAX, 0)};
  }
  task->stages = stages;
  task->stage_count = list.count;
}

static void read_numbers(const struct options *options, struct user_task *task) {
  const struct option *option = options_find(options, "arguments");
  struct options list = option ? options_within(options, option) : (struct options){0};
  struct named_number *numbers = arena_array(options->arena, list.count, sizeof *numbers);
  for (int i = 0; i < list.count; i++)
    numbers[i] = (struct named_number){list.items[i].name, list.items[i].value};
  task->numbers = numbers;
  task->number_count = list.count;
}

static int64_t output_length(const struct user_output *output) {
  return output->type ? (int64_t)output->items.length / output->type->width : 0;
}

static struct value output_cell(const void *outputs, int64_t row, int column) {
  const struct user_output *output = (const struct user_output *)outputs + column;
  return row < output_length(output)
             ? number_load(output->type, output->items.bytes + row * output->type->width)
             : value_null();
}

static void free_outputs(void *outputs) {
  for (int i = 0; i < USER_OUTPUT_LIMIT; i++)
    buffer_free(&((struct user_output *)outputs)[i].items);
}

static void fill_kernels(struct system_table_scan *scan) {
  const struct value *json = &scan->arguments[2];
  const char *text = json->type == SQLITE_TEXT ? (const char *)json->bytes : "";
  struct options options = options_parse_text(
      scan->connection, scan->arena, json->type == SQLITE_NULL ? "{}" : text, "stages, arguments");
  struct user_task task = {.outputs =
                               arena_array(scan->arena, USER_OUTPUT_LIMIT, sizeof *task.outputs)};
  arena_defer(scan->arena, free_outputs, task.outputs);
  read_stages(&options, &task);
  read_numbers(&options, &task);
  run_task(scan, DEFINITION_KERNELS, task);
  int64_t rows = 0;
  for (int i = 0; i < USER_OUTPUT_LIMIT; i++)
    if (output_length(&task.outputs[i]) > rows)
      rows = output_length(&task.outputs[i]);
  system_table_compute(scan, rows, output_cell, task.outputs);
}

int user_tables_register(struct connection *connection) {
  static const struct system_table map_reduce = {
      "sieve_map_reduce", "key, value, definition HIDDEN, sql HIDDEN", 2, 2, true, fill_map_reduce};
  static const struct system_table kernels = {
      "sieve_kernels",
      "c0, c1, c2, c3, c4, c5, c6, c7, definition HIDDEN, sql HIDDEN, options HIDDEN",
      USER_OUTPUT_LIMIT,
      3,
      true,
      fill_kernels};
  int status = system_table_register(connection, &map_reduce);
  return status == SQLITE_OK ? system_table_register(connection, &kernels) : status;
}
