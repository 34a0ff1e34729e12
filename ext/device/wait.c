/* Waiting for a queue, soon and yet interruptibly.
 *
 * A GPU's driver has the quickest way to notice the end of a command, and its callbacks can be
 * milliseconds late. No launch there is long, so the wait blocks in the driver for each launch in
 * turn, and polls for an interrupt between them. On a CPU a launch may take seconds, with the
 * making of its machine code, and spinning would take a core from it: the wait sleeps until a
 * callback. */
#include "base/counters.h"
#include "device/process.h"
#include "device/queue.h"

static const double POLL_SECONDS = 0.02;

/* Shared by all queues, so that a callback that comes after an abandoned wait harms nothing. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t completed = PTHREAD_COND_INITIALIZER;
static _Atomic unsigned completions;

static void CL_CALLBACK announce(cl_event event, cl_int state, void *unused) {
  (void)event, (void)state, (void)unused;
  pthread_mutex_lock(&mutex);
  completions++;
  pthread_mutex_unlock(&mutex);
  pthread_cond_broadcast(&completed);
}

static int poll_if_due(const struct queue *queue, double *polled_at, struct error *error) {
  double now = clock_seconds();
  if (now - *polled_at < POLL_SECONDS)
    return SQLITE_OK;
  *polled_at = now;
  return interrupt_poll(queue->interrupt, error);
}

static int give_up(struct queue *queue, cl_int code, struct error *error) {
  queue->broken = true;
  queue_error(error, code, "finish a query's work");
  return error->code = SIEVE_DECLINED;
}

static int block(struct queue *queue, cl_event event, struct error *error) {
  double polled_at = clock_seconds();
  for (int i = queue->finished_launches; i < queue_launch_count(queue); i++) {
    cl_event launched = queue_records(queue)[i].event;
    cl_int code = launched ? cl.WaitForEvents(1, &launched) : CL_SUCCESS;
    if (code != CL_SUCCESS)
      return give_up(queue, code, error);
    if (poll_if_due(queue, &polled_at, error) != SQLITE_OK)
      return error->code;
  }
  cl_int code = event == queue->last ? CL_SUCCESS : cl.WaitForEvents(1, &event);
  return code == CL_SUCCESS ? SQLITE_OK : give_up(queue, code, error);
}

/* CL_COMPLETE, a later state, or a negative error. */
static cl_int state_of(cl_event event) {
  cl_int state;
  cl_int code =
      cl.GetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
  return code == CL_SUCCESS ? state : code;
}

static int sleep_until_called(struct queue *queue, cl_event event, struct error *error) {
  double polled_at = clock_seconds();
  cl_int code = cl.SetEventCallback(event, CL_COMPLETE, announce, NULL);
  while (code == CL_SUCCESS) {
    unsigned seen = completions;
    cl_int state = state_of(event);
    if (state <= CL_COMPLETE)
      return state == CL_COMPLETE ? SQLITE_OK : give_up(queue, state, error);
    if (poll_if_due(queue, &polled_at, error) != SQLITE_OK)
      return error->code;
    pthread_mutex_lock(&mutex);
    if (completions == seen)
      wait_briefly(&completed, &mutex);
    pthread_mutex_unlock(&mutex);
  }
  return give_up(queue, code, error);
}

int queue_wait(struct queue *queue, cl_event event, struct error *error) {
  cl_int code = cl.Flush(queue->commands);
  if (code != CL_SUCCESS)
    return give_up(queue, code, error);
  return queue->device->facts.is_gpu ? block(queue, event, error)
                                     : sleep_until_called(queue, event, error);
}

void queue_submit(struct queue *queue) {
  if (!queue->traits.builtin)
    cl.Flush(queue->commands); /* the next wait reports a failure */
}

int queue_finish(struct queue *queue, struct error *error) {
  int status = queue_check(queue, error);
  if (status != SQLITE_OK || !queue->busy)
    return status;
  cl_event marker = NULL;
  cl_int code =
      queue->last ? CL_SUCCESS : cl.EnqueueMarkerWithWaitList(queue->commands, 0, NULL, &marker);
  if (code != CL_SUCCESS)
    return give_up(queue, code, error);
  status = queue_wait(queue, marker ? marker : queue->last, error);
  if (marker)
    cl.ReleaseEvent(marker);
  if (status == SQLITE_OK)
    queue_settle(queue);
  return status;
}
