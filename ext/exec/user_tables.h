/* A user's map-reduce, and a user's whole kernels, over the rows of a statement. */
#ifndef SIEVE_EXEC_USER_TABLES_H
#define SIEVE_EXEC_USER_TABLES_H

#include "exec/user_job.h"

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

struct user_task {
  sqlite3_stmt *input;
  /* Takes a result row of USER_OUTPUT_LIMIT values. It is called after all work on the device. */
  int (*output)(void *context, const struct value *row, struct error *error);
  void *context;

  /* Of whole kernels. With no stages, each kernel runs once, in the source's order. */
  const struct user_stage *stages;
  const struct named_number *numbers; /* scalar arguments, and NAME_count for an output's length */
  int stage_count, number_count;
};

/* Work for job_run(), whose context is a struct user_task. */
void user_map_reduce(struct job *job, void *task);
void user_kernels(struct job *job, void *task);

#endif
