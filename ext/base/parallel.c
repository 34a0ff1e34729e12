#include "base/parallel.h"

#include "base/system.h"

#include <stdlib.h>

static _Atomic int64_t thread_limit;

int64_t parallel_limit(int64_t threads) {
  if (threads >= 0)
    thread_limit = threads;
  return thread_limit;
}

int parallel_width(void) {
  long count = system_cores();
  int64_t limit = thread_limit;
  limit = limit > 0 && limit < PARALLEL_LIMIT ? limit : PARALLEL_LIMIT;
  return count < 1 ? 1 : (int)(count < limit ? count : limit);
}

struct loop {
  int (*work)(void *context, int64_t index, int worker, struct error *error);
  void *context;
  pthread_mutex_t mutex; /* guards the rest */
  int64_t next, end;     /* a failure lowers `end` to its index */
  int workers;
  int status;
  struct error *error;
};

static void run_loop(struct loop *loop, int worker) {
  struct error error;
  pthread_mutex_lock(&loop->mutex);
  while (loop->next < loop->end) {
    int64_t index = loop->next++;
    pthread_mutex_unlock(&loop->mutex);
    int status = loop->work(loop->context, index, worker, &error);
    pthread_mutex_lock(&loop->mutex);
    if (status != SQLITE_OK && index < loop->end) {
      loop->end = index;
      loop->status = status;
      *loop->error = error;
    }
  }
  pthread_mutex_unlock(&loop->mutex);
}

static void join_loop(void *context) {
  struct loop *loop = context;
  pthread_mutex_lock(&loop->mutex);
  int worker = ++loop->workers;
  pthread_mutex_unlock(&loop->mutex);
  run_loop(loop, worker);
}

int parallel_for(int64_t count,
                 int (*work)(void *context, int64_t index, int worker, struct error *error),
                 void *context, struct error *error) {
  return parallel_for_watched(count, work, NULL, context, error);
}

int parallel_for_watched(int64_t count,
                         int (*work)(void *context, int64_t index, int worker, struct error *error),
                         void (*watch)(void *context), void *context, struct error *error) {
  struct loop loop = {work, context, PTHREAD_MUTEX_INITIALIZER, .end = count, .error = error};
  int width = count > 1 ? parallel_width() : 1;
  int others = (count < width ? (int)count : width) - 1;
  struct team team = {join_loop, .context = &loop};
  team_grow(&team, others);
  run_loop(&loop, 0);
  if (others > 0)
    team_end(&team, watch, context);
  pthread_mutex_destroy(&loop.mutex);
  return loop.status;
}

struct task {
  int (*run)(void *argument, struct error *error);
  void *argument;
};

struct tasks {
  int limit;
  int thread_count, thread_limit;
  struct team team;
  pthread_mutex_t mutex; /* guards the rest */
  pthread_cond_t has_work, has_room;
  int64_t submitted, started, finished;
  bool closing;
  int status;
  struct error error;
  struct task ring[]; /* task n waits at n % limit */
};

/* Runs the oldest task, or with none waits for `event`. Lets go of the mutex meanwhile. */
static void run_or_wait(struct tasks *tasks, pthread_cond_t *event) {
  if (tasks->started == tasks->submitted) {
    pthread_cond_wait(event, &tasks->mutex);
    return;
  }
  struct task task = tasks->ring[tasks->started++ % tasks->limit];
  pthread_mutex_unlock(&tasks->mutex);
  struct error error;
  int status = task.run(task.argument, &error);
  pthread_mutex_lock(&tasks->mutex);
  if (status != SQLITE_OK && tasks->status == SQLITE_OK) {
    tasks->status = status;
    tasks->error = error;
  }
  tasks->finished++;
  pthread_cond_signal(&tasks->has_room);
}

static void serve_tasks(void *argument) {
  struct tasks *tasks = argument;
  pthread_mutex_lock(&tasks->mutex);
  while (!tasks->closing)
    run_or_wait(tasks, &tasks->has_work);
  pthread_mutex_unlock(&tasks->mutex);
}

struct tasks *tasks_open(int limit) {
  limit = limit < 1 ? 1 : limit;
  struct tasks *tasks = calloc(1, sizeof *tasks + (size_t)limit * sizeof(struct task));
  if (!tasks)
    return NULL;
  int others = parallel_width() - 1;
  tasks->limit = limit;
  tasks->team = (struct team){serve_tasks, .context = tasks};
  tasks->thread_limit = others < limit ? others : limit;
  pthread_mutex_init(&tasks->mutex, NULL);
  pthread_cond_init(&tasks->has_work, NULL);
  pthread_cond_init(&tasks->has_room, NULL);
  return tasks;
}

static void help_until_at_most(struct tasks *tasks, int unfinished) {
  while (tasks->submitted - tasks->finished > unfinished)
    run_or_wait(tasks, &tasks->has_room);
}

static int unlock_with_status(struct tasks *tasks, struct error *error) {
  int status = tasks->status;
  if (status != SQLITE_OK)
    *error = tasks->error;
  pthread_mutex_unlock(&tasks->mutex);
  return status;
}

int tasks_submit(struct tasks *tasks, int (*run)(void *argument, struct error *error),
                 void *argument, struct error *error) {
  pthread_mutex_lock(&tasks->mutex);
  help_until_at_most(tasks, tasks->limit - 1);
  tasks->ring[tasks->submitted++ % tasks->limit] = (struct task){run, argument};
  bool all_busy = tasks->submitted - tasks->finished > tasks->thread_count;
  if (all_busy && tasks->thread_count < tasks->thread_limit) {
    tasks->thread_count++;
    team_grow(&tasks->team, 1);
  }
  pthread_cond_signal(&tasks->has_work);
  if (tasks->thread_count == 0)
    help_until_at_most(tasks, 0);
  return unlock_with_status(tasks, error);
}

int tasks_wait(struct tasks *tasks, struct error *error) {
  pthread_mutex_lock(&tasks->mutex);
  help_until_at_most(tasks, 0);
  return unlock_with_status(tasks, error);
}

void tasks_close(void *pointer) {
  struct tasks *tasks = pointer;
  if (!tasks)
    return;
  pthread_mutex_lock(&tasks->mutex);
  help_until_at_most(tasks, 0);
  tasks->closing = true;
  pthread_cond_broadcast(&tasks->has_work);
  pthread_mutex_unlock(&tasks->mutex);
  if (tasks->thread_count > 0)
    team_end(&tasks->team, NULL, NULL);
  pthread_cond_destroy(&tasks->has_work);
  pthread_cond_destroy(&tasks->has_room);
  pthread_mutex_destroy(&tasks->mutex);
  free(tasks);
}
