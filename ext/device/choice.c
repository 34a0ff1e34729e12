#include "device/choice.h"

#include "base/counters.h"
#include "base/system.h"
#include "device/builtin.h"
#include "device/conditions.h"
#include "device/exit.h"
#include "device/memory.h"
#include "device/process.h"
#include "device/program.h"
#include "device/settings.h"
#include "device/signals.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
  ATTEMPT_LIMIT = 3 /* a driver that fails this often in a row is not asked again */
};

/* The search for a device to fill a role. */
struct search {
  char choice[DEVICE_CHOICE_SIZE];
  struct device *device; /* open */
  int failures;
  struct error reason; /* of the last failure */

  /* The process lacked what this device needs, or for NULL what loading the drivers does. That may
   * pass, so it is no failure. */
  bool hindered;
  const struct device_facts *hindered_device;
};

/* Only the one opener at work changes these three, and it takes the lock to do so. */
static struct device devices[SURVEY_LIMIT];
static int device_count;
static struct {
  bool complete;
  struct error missing;
} surveyed;

static struct search searches[ROLE_COUNT];
static bool opener_at_work;

/* Letters compare as ASCII, whatever the host's locale. */
static bool starts_with(const char *text, const char *part) {
  for (; *part; text++, part++) {
    bool is_letter = (*part | 0x20) >= 'a' && (*part | 0x20) <= 'z';
    if (is_letter ? (*text | 0x20) != (*part | 0x20) : *text != *part)
      return false;
  }
  return true;
}

static bool is_word(const char *choice, const char *word) {
  return starts_with(choice, word) && !choice[strlen(word)];
}

static bool wants_no_driver(const char *choice) {
  return is_word(choice, "none") || is_word(choice, "builtin");
}

enum builtin_use builtin_use(void) {
  const char *choice = device_settings_lock()->choice;
  enum builtin_use use = is_word(choice, "none") ? BUILTIN_NEVER
                         : is_word(choice, "auto") || is_word(choice, "builtin")
                             ? BUILTIN_FREELY
                             : BUILTIN_ON_REQUEST;
  device_settings_unlock();
  return use;
}

static bool contains(const char *text, const char *part) {
  while (*text && !starts_with(text, part))
    text++;
  return *text;
}

/* Whether the choice is such as "gpu:1", and the device is that one of its kind, from 0. */
static bool has_number(int index, const char *choice) {
  const struct device_facts *facts = &devices[index].facts;
  int number = 0;
  for (int i = 0; i < index; i++)
    number += devices[i].facts.is_gpu == facts->is_gpu && devices[i].facts.is_cpu == facts->is_cpu;
  char numbered[DEVICE_CHOICE_SIZE];
  (void)snprintf(numbered, sizeof numbered, "%s:%d", facts->is_gpu ? "gpu" : "cpu", number);
  return (facts->is_gpu || facts->is_cpu) && is_word(choice, numbered);
}

static bool matches(int index, const char *choice) {
  const struct device_facts *facts = &devices[index].facts;
  if (is_word(choice, "gpu"))
    return facts->is_gpu;
  if (is_word(choice, "cpu"))
    return facts->is_cpu;
  return is_word(choice, "auto") || has_number(index, choice) || contains(facts->name, choice) ||
         contains(facts->platform, choice);
}

/* A device that can run every kernel comes first, then a GPU, then one with its own memory. */
static int rank(const struct device_facts *facts) {
  return 4 * (facts->traits.fp64 && facts->traits.atomics64) + 2 * facts->is_gpu +
         (facts->is_gpu && !facts->unified);
}

static struct device *best_untried(const char *choice, bool tried[SURVEY_LIMIT]) {
  int best = -1;
  for (int i = 0; i < device_count; i++)
    if (!tried[i] && !devices[i].facts.unfit && matches(i, choice) &&
        (best < 0 || rank(&devices[i].facts) > rank(&devices[best].facts)))
      best = i;
  if (best < 0)
    return NULL;
  tried[best] = true;
  return &devices[best];
}

static void add_new_devices(void) {
  static struct survey survey;
  survey_take(&survey);
  device_lock();
  for (int i = 0; i < survey.count && device_count < SURVEY_LIMIT; i++) {
    bool known = false;
    for (int j = 0; j < device_count; j++)
      known |= devices[j].facts.id == survey.devices[i].id;
    if (!known)
      devices[device_count++].facts = survey.devices[i];
  }
  surveyed.complete = !survey.incomplete;
  surveyed.missing = survey.missing;
  device_unlock();
}

static int create_context(struct device *device, struct error *error) {
  const struct device_facts *facts = &device->facts;
  cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                        (cl_context_properties)facts->platform_id, 0};
  cl_int code;
  cl_context context = cl.CreateContext(properties, 1, &facts->id, NULL, NULL, &code);
  cl_command_queue transfers = context ? cl.CreateCommandQueue(context, facts->id, 0, &code) : NULL;
  if (!transfers) {
    if (context)
      cl.ReleaseContext(context);
    opencl_error(error, code, "open the device");
    return error_set(error, SIEVE_DECLINED, "%s: %s", facts->name, error->message);
  }
  if (facts->has_nv_buffers)
    device->create_nv_buffer =
        (__typeof__(device->create_nv_buffer))cl.GetExtensionFunctionAddressForPlatform(
            facts->platform_id, "clCreateBufferNV");
  device->transfers = transfers;
  device->context = context;
  counter_add(COUNTER_DEVICE_OPENS, 1);
  return SQLITE_OK;
}

static void explain_no_match(struct search *search) {
  const char *missing = surveyed.missing.message;
  if (device_count == 0 && *missing)
    error_set(&search->reason, SIEVE_DECLINED, "%s", missing);
  else
    error_set(&search->reason, SIEVE_DECLINED, "no usable OpenCL device matches device='%s'; %s",
              search->choice, *missing ? missing : "see sieve_devices");
}

static bool is_hindered(struct search *search, const struct device_facts *facts) {
  struct error reason;
  if (conditions_check(facts, &reason) == SQLITE_OK)
    return false;
  if (!wants_no_driver(search->choice))
    search->reason = reason;
  search->hindered = true;
  search->hindered_device = facts;
  return true;
}

static bool try_to_open(struct search *search, struct device *device, bool *may_mend) {
  if (device->context)
    return true;
  if (is_hindered(search, &device->facts))
    return false;
  *may_mend = true;
  return conditions_try_linker(&device->facts, &search->reason) == SQLITE_OK &&
         create_context(device, &search->reason) == SQLITE_OK;
}

static void carry_out(struct search *search) {
  explain_no_match(search);
  bool tried[SURVEY_LIMIT] = {false}, may_mend = !surveyed.complete;
  while ((search->device = best_untried(search->choice, tried)))
    if (try_to_open(search, search->device, &may_mend))
      break;
  if (search->device)
    search->hindered = false;
  else if (may_mend)
    search->failures++;
  else if (!search->hindered)
    search->failures = ATTEMPT_LIMIT;
}

static void run_opener(void *argument) {
  struct search *shared = argument;
  device_lock();
  struct search search = *shared;
  device_unlock();
  signals_loading_begin();
  if (exit_check(&search.reason) != SQLITE_OK) {
    search.failures = ATTEMPT_LIMIT;
  } else if (surveyed.complete || !is_hindered(&search, NULL)) {
    if (!surveyed.complete)
      add_new_devices();
    if (!wants_no_driver(search.choice))
      carry_out(&search);
  }
  signals_loading_end();
  signals_review();
  device_lock();
  if (strcmp(shared->choice, search.choice) == 0)
    *shared = search;
  opener_at_work = false;
  device_unlock();
}

/* The search for a role, begun afresh if the setting has changed. */
static struct search *current_search(enum role role) {
  const char *choice = device_settings()->choice;
  if (role == ROLE_CPU && !wants_no_driver(choice))
    choice = "cpu";
  struct search *search = &searches[role];
  if (strcmp(search->choice, choice) != 0) {
    *search = (struct search){.device = NULL};
    memcpy(search->choice, choice, strlen(choice) + 1);
    if (wants_no_driver(choice)) {
      search->failures = ATTEMPT_LIMIT;
      error_set(&search->reason, SIEVE_DECLINED, "the setting device is '%s'", choice);
    }
  }
  return search;
}

static int give_reason(const struct search *search, struct error *error) {
  *error = search->reason;
  return SIEVE_DECLINED;
}

static int check_hope(const struct search *search, int failure_limit, struct error *error) {
  if (search->failures >= failure_limit)
    return give_reason(search, error);
  int status = process_check(error);
  return status == SQLITE_OK && search->hindered ? conditions_check(search->hindered_device, error)
                                                 : status;
}

/* Lets go of the lock meanwhile. */
static void start_opener(struct search *search) {
  opener_at_work = true;
  search->hindered = false;
  device_unlock();
  background_run(run_opener, search);
  device_lock();
}

int device_open(enum role role, struct interrupt interrupt, struct device **device,
                struct error *error) {
  int failures = current_search(role)->failures;
  for (bool started = false;;) {
    struct search *search = current_search(role);
    int status = check_hope(search, failures < ATTEMPT_LIMIT ? failures + 1 : ATTEMPT_LIMIT, error);
    *device = search->device;
    if (status != SQLITE_OK || *device)
      return status;
    if (started && search->hindered)
      return give_reason(search, error);
    started |= !opener_at_work;
    if (!opener_at_work)
      start_opener(search);
    else if (background_wait(interrupt, error) != SQLITE_OK)
      return error->code;
  }
}

void device_open_soon(void) {
  struct error ignored;
  device_lock();
  struct search *search = current_search(ROLE_CHOSEN);
  if (!search->device && !opener_at_work && check_hope(search, 1, &ignored) == SQLITE_OK)
    start_opener(search);
  device_unlock();
}

struct device *device_chosen(void) {
  return process_is_forked() ? NULL : current_search(ROLE_CHOSEN)->device;
}

struct device_traits device_traits_now(const struct device *device) {
  const struct device_settings *settings = device_settings();
  const struct device_facts *facts = &device->facts;
  if (facts->traits.builtin)
    return builtin_traits_locked();
  struct device_traits traits = facts->traits;
  traits.name = facts->name;
  traits.memory_limit = facts->unified ? facts->memory_bytes / 2 : facts->memory_bytes / 8 * 7;
  if (settings->memory > 0)
    traits.memory_limit = (uint64_t)settings->memory < facts->memory_bytes
                              ? (size_t)settings->memory
                              : facts->memory_bytes;
  traits.pinned_limit =
      settings->pinned_memory ? (size_t)settings->pinned_memory : system_memory_bytes() / 4;
  return traits;
}

bool device_is_open(struct device_traits *traits) {
  device_lock();
  const struct device *device = device_chosen();
  if (device)
    *traits = device_traits_now(device);
  device_unlock();
  return device != NULL;
}

bool device_may_be_gpu(void) {
  static const char *const nodes[] = {"/dev/nvidiactl", "/dev/dri", "/dev/kfd", "/dev/dxg"};
  struct device_traits traits;
  if (device_is_open(&traits))
    return traits.is_gpu;
  static _Atomic int shown = -1;
  if (shown < 0) {
    bool found = device_settings_lock()->gpu_shape;
    device_settings_unlock();
    for (int i = 0; i < COUNT_OF(nodes); i++)
      found |= access(nodes[i], F_OK) == 0;
    shown = found;
  }
  return shown;
}

bool device_may_exist(struct error *reason) {
  device_lock();
  int status = check_hope(current_search(ROLE_CHOSEN), ATTEMPT_LIMIT, reason);
  device_unlock();
  return status == SQLITE_OK;
}

void device_apply_settings(void) {
  device_lock();
  memory_apply_settings(device_chosen(), !is_word(device_settings()->choice, "none"));
  if (!process_is_forked())
    program_apply_settings();
  device_unlock();
}

/* Where the setting wants no driver, nothing has looked for devices yet. */
static int survey_once(struct interrupt interrupt, struct error *error) {
  int status = SQLITE_OK;
  if (!surveyed.complete && !opener_at_work && wants_no_driver(device_settings()->choice))
    start_opener(current_search(ROLE_CHOSEN));
  while (opener_at_work && status == SQLITE_OK)
    status = background_wait(interrupt, error);
  return status;
}

int device_list(struct interrupt interrupt, struct survey *survey, int *chosen,
                struct error *error) {
  device_lock();
  struct device *device = NULL;
  int status = process_is_forked() ? SQLITE_OK : survey_once(interrupt, error);
  if (status == SQLITE_OK)
    status = device_open(ROLE_CHOSEN, interrupt, &device, error);
  survey->count = device_count;
  for (int i = 0; i < device_count; i++)
    survey->devices[i] = devices[i].facts;
  survey->missing = status == SQLITE_OK ? surveyed.missing : *error;
  *chosen = status == SQLITE_OK ? (int)(device - devices) : -1;
  device_unlock();
  if (status == SQLITE_OK && conditions_check(&device->facts, error) != SQLITE_OK)
    error_set(&survey->missing, SIEVE_DECLINED, "no new kernel can be compiled: %s%s%s",
              error->message, *survey->missing.message ? "; " : "", survey->missing.message);
  return status == SIEVE_DECLINED ? SQLITE_OK : status;
}
