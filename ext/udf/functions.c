#include "udf/functions.h"

#include "host/values.h"
#include "udf/job.h"

#include <limits.h>
#include <stdlib.h>

enum {
  ROWS_A_STATE = 64 /* a lone work-item merges them */
};

/* What a SQL function does with its definition. */
enum role {
  ROLE_WHOLE,
  ROLE_STATE, /* takes rows and gives the state */
  ROLE_MERGE  /* takes states and gives the result */
};

const char *const user_function_suffixes[] = {"", STATE_SUFFIX, MERGE_SUFFIX};

struct registration {
  struct connection *connection;
  const char *name;
  enum role role;
};

/* A function's one row, or a group's rows since the last batch. */
struct pending {
  const struct definition *definition;
  struct feed feed;
  uint64_t *state; /* of the batches so far, and then the result; NULL before the first */
  struct value result;
  bool failed;
};

/* Once for a run of calls. */
static void report_move(struct job *job) {
  const struct report *profile = &job->connection->profile;
  const char *name = job->definition->function.name;
  for (int i = 0; i < profile->count && job->moved; i++)
    if (strcmp(profile->steps[i].operation, "call") == 0 &&
        strncmp(profile->steps[i].detail, name, strlen(name)) == 0)
      return;
  if (job->moved)
    job_report(job, "call", name, job_seconds(job, 0), -1);
}

static void call_function(struct job *job, void *context) {
  struct pending *pending = context;
  struct device_buffer *row = job_upload(job, job_slot(job), &pending->feed.words);
  job_pass(job, row);
  job_pass(job,
           pending->feed.bytes.length ? job_upload(job, job_slot(job), &pending->feed.bytes) : row);
  job_pass_globals(job);
  job_launch(job, "call", ONE_ITEM);
  uint64_t word = 0;
  job_read(job, row, 0, &word, sizeof word);
  report_move(job);
  pending->result = number_load(job->definition->result, &word);
}

/* Merges `items` states on the device, and reads the total and its result through `image`. */
static void finish_batch(struct job *job, struct pending *pending, uint64_t *image, size_t items,
                         struct device_buffer *states) {
  size_t words = (size_t)job->definition->function.state_words;
  job_pass(job, states);
  job_pass_number(job, (int64_t)items);
  job_pass_globals(job);
  job_launch(job, "finish", ONE_ITEM);
  job_read(job, states, 0, image, (words + 1) * sizeof *image);
  report_move(job);
  memcpy(pending->state, image, words * sizeof *image);
  pending->result = number_load(job->definition->result, &image[words]);
}

static void add_batch(struct job *job, void *context) {
  struct pending *pending = context;
  size_t words = (size_t)job->definition->function.state_words;
  struct grid grid = job_grid(job, pending->feed.rows / (job->device->is_gpu ? ROWS_A_STATE : 1));
  size_t items = grid_items(grid);
  uint64_t *image = arena_array(&job->arena, items * words + 1, sizeof *image);
  memcpy(image, pending->state, words * sizeof *image);
  struct device_buffer *states =
      job_buffer(job, job_slot(job), image, (items * words + 1) * sizeof *image);
  job_pass(job, states);
  job_pass_number(job, pending->feed.rows);
  job_pass(job, job_upload(job, job_slot(job), &pending->feed.words));
  job_pass(job, job_upload(job, job_slot(job), &pending->feed.bytes));
  job_pass_globals(job);
  job_launch(job, "add_rows", grid);
  finish_batch(job, pending, image, items, states);
}

/* Here each row of the feed is a state. */
static void merge_batch(struct job *job, void *context) {
  struct pending *pending = context;
  size_t words = (size_t)pending->definition->function.state_words,
         items = (size_t)pending->feed.rows + 1;
  uint64_t *image = arena_array(&job->arena, items * words + 1, sizeof *image);
  memcpy(image, pending->state, words * sizeof *image);
  if (items > 1)
    memcpy(image + words, pending->feed.words.bytes, pending->feed.words.length);
  finish_batch(job, pending, image, items,
               job_buffer(job, job_slot(job), image, (items * words + 1) * sizeof *image));
}

static int add_state(struct pending *pending, sqlite3_value *state, struct error *error) {
  const struct definition *definition = pending->definition;
  size_t bytes = (size_t)definition->function.state_words * sizeof(uint64_t);
  int type = sqlite3_value_type(state);
  if (type == SQLITE_NULL)
    return SQLITE_OK;
  if (type != SQLITE_BLOB || (size_t)sqlite3_value_bytes(state) != bytes)
    return error_set(error, SQLITE_ERROR,
                     "%s" MERGE_SUFFIX "() takes what %s" STATE_SUFFIX
                     "() gives for the same source",
                     definition->function.name, definition->function.name);
  const void *words = sqlite3_value_blob(state);
  if (words)
    buffer_append(&pending->feed.words, words, bytes);
  pending->feed.rows++;
  return !words || pending->feed.words.failed ? error_no_memory(error) : SQLITE_OK;
}

static int add_row(struct pending *pending, int count, sqlite3_value **arguments,
                   struct error *error) {
  const struct definition *definition = pending->definition;
  if (count != definition->function.argument_count)
    return error_set(error, SQLITE_ERROR, "%s() takes %d arguments, not %d",
                     definition->function.name, definition->function.argument_count, count);
  return feed_add(&pending->feed, definition, arguments, error);
}

static void function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  const struct registration *owner = sqlite3_user_data(context);
  struct pending pending = {definition_find(owner->connection, owner->name),
                            .result = value_null()};
  struct error error;
  int status = add_row(&pending, count, arguments, &error);
  if (status == SQLITE_OK && pending.feed.rows > 0)
    status = job_run(owner->connection, pending.definition, call_function, &pending, &error);
  feed_free(&pending.feed);
  if (status == SQLITE_OK)
    value_result(context, &pending.result);
  else
    error_to_context(&error, context);
}

static struct pending *group_of(sqlite3_context *context) {
  const struct registration *owner = sqlite3_user_data(context);
  struct pending *group = sqlite3_aggregate_context(context, sizeof *group);
  if (!group)
    sqlite3_result_error_nomem(context);
  else if (!group->definition)
    group->definition = definition_find(owner->connection, owner->name);
  return group;
}

static int flush(sqlite3_context *context, struct pending *group, struct error *error) {
  const struct registration *owner = sqlite3_user_data(context);
  if (!group->state &&
      !(group->state = calloc(group->definition->function.state_words, sizeof(uint64_t))))
    return error_no_memory(error);
  int status = job_run(owner->connection, group->definition,
                       owner->role == ROLE_MERGE ? merge_batch : add_batch, group, error);
  feed_free(&group->feed);
  return status;
}

static void step(sqlite3_context *context, int count, sqlite3_value **arguments) {
  struct pending *group = group_of(context);
  if (!group)
    return;
  struct error error;
  const struct registration *owner = sqlite3_user_data(context);
  int status = owner->role == ROLE_MERGE ? add_state(group, arguments[0], &error)
                                         : add_row(group, count, arguments, &error);
  if (status == SQLITE_OK && feed_is_full(&group->feed))
    status = flush(context, group, &error);
  group->failed |= status != SQLITE_OK;
  if (status != SQLITE_OK)
    error_to_context(&error, context);
}

static void final(sqlite3_context *context) {
  struct pending *group = group_of(context);
  if (!group)
    return;
  const struct registration *owner = sqlite3_user_data(context);
  struct error error;
  if (!group->failed && flush(context, group, &error) != SQLITE_OK)
    error_to_context(&error, context);
  else if (!group->failed && owner->role == ROLE_STATE)
    sqlite3_result_blob(context, group->state,
                        group->definition->function.state_words * (int)sizeof(uint64_t),
                        SQLITE_TRANSIENT);
  else if (!group->failed)
    value_result(context, &group->result);
  feed_free(&group->feed);
  free(group->state);
}

static void release_registration(void *pointer) {
  struct registration *owner = pointer;
  connection_release(owner->connection);
  free(owner);
}

/* SQLite cannot replace a function while a statement runs, so it takes any count of arguments. */
static int register_role(struct connection *connection, const struct definition *definition,
                         enum role role) {
  char name[UCHAR_MAX + 1]; /* SQLite's limit */
  sqlite3_snprintf(sizeof name, name, "%s%s", definition->function.name,
                   user_function_suffixes[role]);
  struct registration *owner = malloc(sizeof *owner);
  if (!owner)
    return SQLITE_NOMEM;
  *owner = (struct registration){connection_retain(connection), definition->function.name, role};
  bool scalar = definition->function.kind == DEFINITION_FUNCTION;
  return sqlite3_create_function_v2(connection->db, name, role == ROLE_MERGE ? 1 : -1,
                                    SQLITE_UTF8 | SQLITE_DIRECTONLY | SQLITE_DETERMINISTIC, owner,
                                    scalar ? function : NULL, scalar ? NULL : step,
                                    scalar ? NULL : final, release_registration);
}

int user_function_register(struct connection *connection, struct definition *definition) {
  for (; definition->registered < user_function_count(definition->function.kind);
       definition->registered++) {
    int status = register_role(connection, definition, definition->registered);
    if (status != SQLITE_OK)
      return status;
  }
  return SQLITE_OK;
}
