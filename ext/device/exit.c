/* exit() calls its handlers in the reverse order of their registration, and a compiler registers
 * the destructors of its static objects as it first needs each, on threads of its own. Sieve's
 * handler must be later than them all. So it is registered anew when a piece of work ends, and
 * every millisecond while work goes on. A handler cannot be withdrawn and takes 32 bytes, so both
 * stop in the end, long after the compiler has made its objects. */
#include "device/exit.h"

#include "base/counters.h"
#include "base/parallel.h"
#include "base/system.h"

#include <stdlib.h>
#include <unistd.h>

enum {
  RENEWAL_MICROSECONDS = 1000,
  TIMED_RENEWAL_LIMIT = 1 << 14,
  RENEWAL_LIMIT = 1 << 15
};

/* A thread inherits its name, so the driver's own have this one too. */
static const char thread_name[] = "sieve-driver";
static _Thread_local bool is_borrowed;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
static int holds, renewals;
static bool renewer_at_work;
static _Atomic double began_at;

static void lock(void) {
  pthread_mutex_lock(&mutex);
}

static void unlock(void) {
  pthread_mutex_unlock(&mutex);
}

static void enter_child(void) {
  holds = 0;
  renewer_at_work = false;
  unlock();
}

static void watch_forks(void) {
  pthread_atfork(lock, unlock, enter_child);
}

static void lock_across_forks(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  lock();
}

void exit_mark_own_thread(void) {
  system_name_thread(thread_name);
}

void exit_mark_borrowed_thread(bool borrowed) {
  is_borrowed = borrowed;
}

static bool is_marked(void) {
  return is_borrowed || system_thread_is_named(thread_name);
}

static void await_holds(void) {
  lock_across_forks();
  if (began_at == 0 && renewals > 0)
    began_at = clock_seconds();
  while (holds > 0 && !is_marked())
    pthread_cond_wait(&released, &mutex);
  unlock();
}

static void renew(void) {
  if (began_at == 0 && renewals < RENEWAL_LIMIT && atexit(await_holds) == 0)
    renewals++;
}

static bool wants_renewer(void) {
  return holds > 0 && began_at == 0 && renewals < TIMED_RENEWAL_LIMIT;
}

static void *keep_renewing(void *unused) {
  lock();
  while (wants_renewer()) {
    renew();
    unlock();
    usleep(RENEWAL_MICROSECONDS);
    lock();
  }
  renewer_at_work = false;
  unlock();
  return unused;
}

void exit_hold(void) {
  device_guard_exit();
  lock_across_forks();
  holds++;
  renew();
  pthread_t thread;
  if (!renewer_at_work && wants_renewer() && thread_start(&thread, keep_renewing, NULL)) {
    renewer_at_work = true;
    pthread_detach(thread);
  }
  unlock();
}

void exit_release(void) {
  lock();
  renew();
  if (--holds == 0)
    pthread_cond_broadcast(&released);
  unlock();
}

int exit_check(struct error *error) {
  return began_at == 0 ? SQLITE_OK
                       : error_set(error, SIEVE_DECLINED,
                                   "the process is exiting, so nothing more is compiled");
}

double exit_seconds(void) {
  return began_at == 0 ? -1 : clock_seconds() - began_at;
}

static void await_holds_for_thread(void *unused) {
  (void)unused;
  await_holds();
}

/* The exiting thread's own destructors come before every handler, which leaves no millisecond open.
 * Only the main thread's are sure to mean that the process ends. */
void device_guard_exit(void) {
  static _Thread_local bool guarded;
  if (!guarded)
    system_at_main_thread_exit(await_holds_for_thread);
  guarded = true;
}
