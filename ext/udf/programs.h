/* A user's map-reduce, and a user's whole kernels, over the rows of a statement. */
#ifndef SIEVE_UDF_PROGRAMS_H
#define SIEVE_UDF_PROGRAMS_H

#include "udf/job.h"

enum {
  USER_OUTPUT_LIMIT = 8 /* columns */
};

struct named_number {
  const char *name;
  struct value number;
};

struct user_stage {
  const char *kernel;
  int64_t groups, group_size; /* 0 for the default */
};

/* An array that a user's kernels wrote. */
struct user_output {
  const struct number_type *type;
  struct buffer items;
};

struct user_task {
  const char *sql;
  sqlite3_stmt *input; /* that query, rewritten */

  /* Of a map-reduce: takes a key and its value. It is called after all work on the device. */
  int (*take_row)(void *context, const struct value *row, struct error *error);
  void *context;

  /* Of whole kernels. With no stages, each kernel runs once, in the source's order. */
  const struct user_stage *stages;
  const struct named_number *numbers; /* scalar arguments, and NAME_count for an output's length */
  int stage_count, number_count;
  struct user_output *outputs; /* USER_OUTPUT_LIMIT of them, which the caller frees */
};

/* Work for job_run(), whose context is a struct user_task. */
void user_map_reduce(struct job *job, void *task);
void user_kernels(struct job *job, void *task);

#endif
