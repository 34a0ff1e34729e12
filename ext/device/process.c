#include "device/process.h"

#include "base/counters.h"
#include "base/parallel.h"
#include "device/exit.h"
#include "device/signals.h"

#include <stdlib.h>
#include <time.h>

enum {
  POLL_NANOSECONDS = 20 * 1000 * 1000
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static bool driver_started, forked;

static void lock(void) {
  pthread_mutex_lock(&mutex);
}

void device_unlock(void) {
  pthread_mutex_unlock(&mutex);
}

static void enter_child(void) {
  forked = driver_started;
  progress = (pthread_cond_t)PTHREAD_COND_INITIALIZER; /* its waiters are gone */
  device_unlock();
}

static void watch_forks(void) {
  pthread_atfork(lock, device_unlock, enter_child);
}

void device_lock(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  lock();
}

bool process_is_forked(void) {
  return forked;
}

int process_check(struct error *error) {
  if (!forked)
    return SQLITE_OK;
  return error_set(error, SIEVE_DECLINED,
                   "this process was forked after OpenCL was started, and cannot use it; fork "
                   "before the first query, or start a new program");
}

void wait_briefly(pthread_cond_t *condition, pthread_mutex_t *held) {
  struct timespec until = clock_after(CLOCK_MONOTONIC, POLL_NANOSECONDS);
  pthread_cond_clockwait(condition, held, CLOCK_MONOTONIC, &until);
}

int interrupt_poll(struct interrupt interrupt, struct error *error) {
  if (interrupt.requested && interrupt.requested(interrupt.context))
    return error_set(error, SQLITE_INTERRUPT, "interrupted");
  return SQLITE_OK;
}

struct job {
  void (*run)(void *);
  void *argument;
};

static void run_job(struct job job) {
  job.run(job.argument);
  signals_review();
  device_lock();
  pthread_cond_broadcast(&progress);
  device_unlock();
  exit_release();
}

static void *run_thread(void *argument) {
  struct job job = *(struct job *)argument;
  free(argument);
  exit_mark_own_thread();
  run_job(job);
  return NULL;
}

void background_run(void (*run)(void *), void *argument) {
  exit_hold();
  signals_review();
  device_lock();
  driver_started = true;
  device_unlock();
  struct job job = {run, argument}, *copy = malloc(sizeof job);
  pthread_t thread;
  if (copy)
    *copy = job;
  if (copy && thread_start(&thread, run_thread, copy)) {
    pthread_detach(thread);
  } else {
    free(copy);
    exit_mark_borrowed_thread(true);
    run_job(job);
    exit_mark_borrowed_thread(false);
  }
}

void background_announce(void) {
  pthread_cond_broadcast(&progress);
}

int background_wait(struct interrupt interrupt, struct error *error) {
  wait_briefly(&progress, &mutex);
  device_unlock();
  int status = interrupt_poll(interrupt, error);
  device_lock();
  return status;
}
