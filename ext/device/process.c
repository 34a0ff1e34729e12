#include "device/process.h"

#include "base/counters.h"
#include "base/parallel.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
  POLL_NANOSECONDS = 20 * 1000 * 1000,
  STANDARD_SIGNALS = 32
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static int running; /* background jobs */
static bool driver_started, forked;
static double exit_began_at;
static struct sigaction host_actions[STANDARD_SIGNALS];

static void lock(void) {
  pthread_mutex_lock(&mutex);
}

void device_unlock(void) {
  pthread_mutex_unlock(&mutex);
}

static void enter_child(void) {
  forked = driver_started;
  running = 0;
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
  struct timespec until;
  clock_gettime(CLOCK_MONOTONIC, &until);
  until.tv_nsec += POLL_NANOSECONDS;
  until.tv_sec += until.tv_nsec / 1000000000;
  until.tv_nsec %= 1000000000;
  pthread_cond_clockwait(condition, held, CLOCK_MONOTONIC, &until);
}

int interrupt_poll(struct interrupt interrupt, struct error *error) {
  if (interrupt.requested && interrupt.requested(interrupt.context))
    return error_set(error, SQLITE_INTERRUPT, "interrupted");
  return SQLITE_OK;
}

static bool is_drivers(const struct sigaction *action) {
  Dl_info place;
  if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN ||
      !dladdr((void *)action->sa_handler, &place) || !place.dli_fname)
    return false;
  const char *library = basename(place.dli_fname);
  return strstr(library, "libpocl") || strstr(library, "libLLVM");
}

static void review_signals(bool restore) {
  struct sigaction known[STANDARD_SIGNALS];
  device_lock();
  memcpy(known, host_actions, sizeof known);
  device_unlock();
  for (int number = 1; number < STANDARD_SIGNALS; number++) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0 || action.sa_handler == known[number].sa_handler)
      continue;
    bool replaced = restore && is_drivers(&action); /* dladdr() takes the dynamic linker's lock */
    device_lock();
    if (replaced)
      sigaction(number, &host_actions[number], NULL);
    else
      host_actions[number] = action;
    device_unlock();
  }
}

void signals_restore(void) {
  review_signals(true);
}

void signals_note(void) {
  device_lock();
  bool started = driver_started;
  device_unlock();
  review_signals(started);
}

static void await_background(void) {
  device_lock();
  if (exit_began_at == 0)
    exit_began_at = clock_seconds();
  if (running > 0)
    pthread_cond_broadcast(&progress);
  while (running > 0)
    pthread_cond_wait(&progress, &mutex);
  device_unlock();
}

double process_seconds_exiting(void) {
  return exit_began_at == 0 ? -1 : clock_seconds() - exit_began_at;
}

static void await_background_for_thread(void *unused) {
  (void)unused;
  await_background();
}

extern int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);
extern void *__dso_handle;

/* A compiler crashes if exit() destroys its static objects under it. It makes some while it runs,
 * and exit() destroys those before it calls any earlier atexit() handler. Only the destructors of
 * the exiting thread come before them all. */
void device_guard_exit(void) {
  static _Thread_local bool guarded;
  if (!guarded && gettid() == getpid())
    __cxa_thread_atexit_impl(await_background_for_thread, NULL, (void *)&__dso_handle);
  guarded = true;
}

struct job {
  void (*run)(void *);
  void *argument;
};

static void run_job(struct job job) {
  enum {
    EARLY_JOBS = 8 /* by then the driver has made its static objects */
  };
  static int finished;
  job.run(job.argument);
  signals_restore();
  device_lock();
  if (finished < EARLY_JOBS && atexit(await_background) == 0)
    finished++;
  running--;
  pthread_cond_broadcast(&progress);
  device_unlock();
}

static void *run_thread(void *argument) {
  struct job job = *(struct job *)argument;
  free(argument);
  run_job(job);
  return NULL;
}

void background_run(void (*run)(void *), void *argument) {
  device_guard_exit();
  signals_note();
  device_lock();
  driver_started = true;
  running++;
  device_unlock();
  struct job job = {run, argument}, *copy = malloc(sizeof job);
  pthread_t thread;
  if (copy)
    *copy = job;
  if (copy && thread_start(&thread, run_thread, copy)) {
    pthread_detach(thread);
  } else {
    free(copy);
    run_job(job);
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
