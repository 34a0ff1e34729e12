#include "device/machine_code.h"

#include "base/counters.h"
#include "device/exit.h"

enum {
  SMALL_GRID_LIMIT = 65535,
  SURELY_LOADED = 100 /* PoCL keeps the 128 that it used last */
};

static _Atomic int64_t launches, made;
static _Atomic int under_way;
static _Atomic double ended_at;

static bool is_large(const struct launch *launch) {
  return launch->groups * launch->group_size >= SMALL_GRID_LIMIT;
}

static bool is_new(const struct machine_code *code, const struct launch *launch) {
  return launch->group_size != code->group_size ||
         launch->groups > code->most_groups[is_large(launch)];
}

enum machine_work machine_code_work(const struct machine_code *code, const struct launch *launch) {
  if (is_new(code, launch))
    return MACHINE_MAKE;
  return made > SURELY_LOADED && launches - code->last_launch > SURELY_LOADED ? MACHINE_LOAD
                                                                              : MACHINE_RUN;
}

void machine_code_note(struct machine_code *code, const struct launch *launch) {
  if (launch->group_size != code->group_size)
    *code = (struct machine_code){.group_size = launch->group_size};
  if (is_new(code, launch)) {
    code->most_groups[is_large(launch)] = launch->groups;
    made++;
  }
  code->last_launch = ++launches;
}

int machine_code_begin(struct error *error) {
  exit_hold();
  exit_mark_borrowed_thread(true); /* PoCL's basic device works on the thread that queues */
  under_way++;
  return exit_check(error);
}

static void CL_CALLBACK end(cl_event event, cl_int state, void *unused) {
  (void)event, (void)state, (void)unused;
  ended_at = clock_seconds();
  under_way--;
  exit_release();
}

void machine_code_end_after(cl_command_queue commands, cl_event launched) {
  if (!launched || cl.Flush(commands) != CL_SUCCESS ||
      cl.SetEventCallback(launched, CL_COMPLETE, end, NULL) != CL_SUCCESS) {
    if (launched)
      cl.WaitForEvents(1, &launched); /* the queue's next wait reports a failure */
    end(launched, CL_COMPLETE, NULL);
  }
  exit_mark_borrowed_thread(false);
}

double machine_code_idle_seconds(void) {
  return under_way > 0 ? 0 : clock_seconds() - ended_at;
}
