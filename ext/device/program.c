#include "device/program.h"

#include "base/counters.h"
#include "device/compiler.h"
#include "device/conditions.h"
#include "device/exit.h"
#include "device/machine_code.h"
#include "device/memory.h"
#include "device/process.h"
#include "device/settings.h"
#include "device/signals.h"

#include <stdlib.h>
#include <string.h>

struct kernel {
  struct kernel *next;
  cl_kernel handle;
  cl_command_queue last_used; /* on PoCL, the queue of its last launch, which it retains */
  struct machine_code code;
  char name[];
};

struct program {
  struct device *device;
  struct disk_key key;
  char *source; /* until it is built */
  bool unhurried;

  pthread_mutex_t launching; /* guards the kernels, whose arguments are set in place */
  struct kernel *kernels;

  /* The lock guards the rest, and the first three stay as they are once `ready` is set. */
  _Atomic bool ready;
  cl_program handle; /* NULL if the build failed */
  struct error failure;
  int references;
  bool unsaved;                  /* left for save_when_quiet() */
  TAILQ_ENTRY(program) in_cache; /* unless the build failed, so that it is tried again */
};

/* The most recently used comes first. */
static TAILQ_HEAD(program_list, program) cache = TAILQ_HEAD_INITIALIZER(cache);
static int64_t cached_count;

static const double QUIET_SECONDS = 1, EXIT_SECONDS = 1;
static double last_compiled_at;
static bool saver_at_work;

/* The driver keeps a kernel alive for launches that are still queued. */
static void destroy(struct program *program) {
  for (struct kernel *kernel = program->kernels, *next; kernel; kernel = next) {
    next = kernel->next;
    cl.ReleaseKernel(kernel->handle);
    if (kernel->last_used)
      cl.ReleaseCommandQueue(kernel->last_used);
    free(kernel);
  }
  if (program->handle)
    cl.ReleaseProgram(program->handle);
  pthread_mutex_destroy(&program->launching);
  free(program);
}

static void uncache(struct program *program) {
  TAILQ_REMOVE(&cache, program, in_cache);
  cached_count--;
}

void program_apply_settings(void) {
  struct program *program = TAILQ_LAST(&cache, program_list);
  while (program && cached_count > device_settings()->cache_programs) {
    struct program *newer = TAILQ_PREV(program, program_list, in_cache);
    if (program->references == 0) {
      uncache(program);
      destroy(program);
    }
    program = newer;
  }
}

void program_release(void *pointer) {
  struct program *program = pointer;
  if (!program || process_is_forked())
    return;
  device_lock();
  if (--program->references == 0 && !program->handle)
    destroy(program);
  program_apply_settings();
  device_unlock();
}

/* The most recently used program that waits to be saved, or NULL. */
static struct program *find_unsaved(bool *compiler_in_use) {
  struct program *found = NULL, *program;
  TAILQ_FOREACH(program, &cache, in_cache) {
    *compiler_in_use |= !program->ready;
    if (program->unsaved && !found)
      found = program;
  }
  return found;
}

/* PoCL loads a binary in a few milliseconds, where its own cache still preprocesses the source. But
 * it compiles again to give one out, and compiles one thing at a time. So that no query waits for
 * this, it is done once nothing has been compiled for a while, and for a limited time at exit. */
static void save_when_quiet(void *unused) {
  (void)unused;
  struct error ignored;
  device_lock();
  for (;;) {
    bool compiler_in_use = machine_code_idle_seconds() < QUIET_SECONDS;
    struct program *program = find_unsaved(&compiler_in_use);
    double exiting = exit_seconds();
    if (!program || exiting > EXIT_SECONDS)
      break;
    if (exiting < 0 && (compiler_in_use || clock_seconds() - last_compiled_at < QUIET_SECONDS)) {
      if (background_wait((struct interrupt){0}, &ignored) != SQLITE_OK)
        break;
      continue;
    }
    program->unsaved = false;
    program->references++;
    device_unlock();
    compiler_save(program->device, program->handle, program->key);
    program_release(program);
    device_lock();
  }
  saver_at_work = false;
  device_unlock();
}

static void save(struct program *program) {
  if (!disk_cache_is_usable())
    return;
  if (!program->device->facts.is_pocl) {
    compiler_save(program->device, program->handle, program->key);
    return;
  }
  device_lock();
  bool start = !saver_at_work;
  program->unsaved = saver_at_work = true;
  last_compiled_at = clock_seconds();
  device_unlock();
  if (start)
    background_run(save_when_quiet, NULL);
}

static void build(void *argument) {
  struct program *program = argument;
  cl_program handle = NULL;
  static _Atomic bool compiler_loaded; /* some drivers put that off until the first source */
  bool compiled = false, may_load = !compiler_loaded;
  if (may_load)
    signals_loading_begin();
  int status = compiler_build(program->device, program->source, program->key, program->unhurried,
                              &handle, &compiled, &program->failure);
  if (may_load)
    signals_loading_end();
  if (status == SQLITE_OK && compiled)
    compiler_loaded = true;
  /* Saving a kernel of a fixed size adds such an entry as follow() tells of. */
  bool saves = !program->device->facts.is_pocl || !strstr(program->source, "reqd_work_group_size");
  free(program->source);
  signals_review();
  device_lock();
  if (status == SQLITE_OK)
    counter_add(COUNTER_KERNEL_SHAPES, 1);
  else
    uncache(program);
  program->handle = handle;
  program->ready = true;
  background_announce();
  device_unlock();
  if (status == SQLITE_OK && compiled && saves)
    save(program);
  program_release(program);
}

static struct program *look_up(const struct device *device, struct hash source) {
  struct program *program;
  TAILQ_FOREACH(program, &cache, in_cache) {
    if (program->device == device && hash_equal(program->key.source, source))
      break;
  }
  return program;
}

/* NULL if memory runs out. */
static char *join_parts(const struct program_parts *source) {
  size_t length = 0;
  for (int i = 0; i < source->count; i++)
    length += strlen(source->texts[i]);
  char *text = malloc(length + 1), *end = text;
  for (int i = 0; text && i < source->count; i++)
    end = stpcpy(end, source->texts[i]);
  return text;
}

/* The thread that will build it holds the one reference. */
static struct program *create(struct device *device, const struct program_parts *source,
                              bool unhurried) {
  struct program *program = calloc(1, sizeof *program);
  char *copy = program ? join_parts(source) : NULL;
  if (!copy) {
    free(program);
    return NULL;
  }
  program->device = device;
  program->key = compiler_key(device, source->key);
  program->source = copy;
  program->unhurried = unhurried;
  program->references = 1;
  pthread_mutex_init(&program->launching, NULL);
  return program;
}

int program_find(struct device *device, const struct program_parts *source, bool unhurried,
                 struct program **result, struct error *error) {
  device_lock();
  struct program *known = look_up(device, source->key);
  if (known)
    uncache(known);
  struct program *program = known ? known : create(device, source, unhurried);
  if (program) {
    program->references++;
    TAILQ_INSERT_HEAD(&cache, program, in_cache);
    cached_count++;
  }
  device_unlock();
  *result = program;
  if (program && !known && device->facts.one_thread)
    build(program);
  else if (program && !known)
    background_run(build, program);
  return program ? SQLITE_OK : error_no_memory(error);
}

bool program_is_in_memory(const struct device *device, struct hash key) {
  device_lock();
  bool found = look_up(device, key) != NULL;
  device_unlock();
  return found;
}

enum program_state program_state(const struct program *program) {
  return !program->ready ? PROGRAM_BUILDING : program->handle ? PROGRAM_BUILT : PROGRAM_FAILED;
}

struct program *program_hold_built(struct hash key) {
  device_lock();
  struct program *program = look_up(device_chosen(), key);
  program = program && program_state(program) == PROGRAM_BUILT ? program : NULL;
  if (program)
    program->references++;
  device_unlock();
  return program;
}

bool program_is_built(struct hash key) {
  struct program *program = program_hold_built(key);
  program_release(program);
  return program != NULL;
}

struct device *program_device(const struct program *program) {
  return program->device;
}

int program_await(struct program *program, struct interrupt interrupt, struct error *error) {
  if (!program->ready) {
    int status = SQLITE_OK;
    device_lock();
    while (!program->ready && status == SQLITE_OK)
      status = background_wait(interrupt, error);
    device_unlock();
    if (status != SQLITE_OK)
      return status;
  }
  if (program->handle)
    return SQLITE_OK;
  *error = program->failure;
  return error->code;
}

/* NULL after an error. */
static struct kernel *find_kernel(struct program *program, const char *name, struct error *error) {
  for (struct kernel *kernel = program->kernels; kernel; kernel = kernel->next)
    if (strcmp(kernel->name, name) == 0)
      return kernel;
  size_t size = strlen(name) + 1;
  struct kernel *kernel = malloc(sizeof *kernel + size);
  if (!kernel) {
    error_no_memory(error);
    return NULL;
  }
  cl_int code;
  *kernel = (struct kernel){.next = program->kernels,
                            .handle = cl.CreateKernel(program->handle, name, &code)};
  if (!kernel->handle) {
    free(kernel);
    opencl_error(error, code, "find a kernel");
    return NULL;
  }
  memcpy(kernel->name, name, size);
  return program->kernels = kernel;
}

/* PoCL counts the uses of a kernel's machine code on the wrong entry of its cache, and then aborts
 * the process, if a wider launch of the kernel starts while others are running. So a launch waits
 * for the queue that had the kernel last. */
static int follow(struct kernel *kernel, cl_command_queue commands, struct error *error) {
  cl_command_queue last = kernel->last_used;
  if (last == commands)
    return SQLITE_OK;
  cl_event done = NULL;
  cl_int code = last ? cl.EnqueueMarkerWithWaitList(last, 0, NULL, &done) : CL_SUCCESS;
  if (done && (code = cl.Flush(last)) == CL_SUCCESS)
    code = cl.EnqueueMarkerWithWaitList(commands, 1, &done, NULL);
  if (done)
    cl.ReleaseEvent(done);
  if (code != CL_SUCCESS || (code = cl.RetainCommandQueue(commands)) != CL_SUCCESS)
    return opencl_error(error, code, "order two launches");
  if (last)
    cl.ReleaseCommandQueue(last);
  kernel->last_used = commands;
  return SQLITE_OK;
}

/* It is asked only after a refusal, since NVIDIA's driver takes larger groups than it admits to. */
static int explain_refusal(struct device *device, cl_kernel kernel, const struct launch *launch,
                           cl_int code, struct error *error) {
  size_t limit = 0;
  if ((code != CL_INVALID_WORK_GROUP_SIZE && code != CL_OUT_OF_RESOURCES) ||
      cl.GetKernelWorkGroupInfo(kernel, device->facts.id, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit,
                                &limit, NULL) != CL_SUCCESS ||
      limit == 0 || limit >= launch->group_size)
    return opencl_error(error, code, "launch a kernel");
  int size = 1 << (63 - __builtin_clzll(limit));
  device_lock();
  if (size < device->facts.traits.group_size)
    device->facts.traits.group_size = size;
  device_unlock();
  return error_set(error, SIEVE_DECLINED, "the driver allows work-groups of %zu, not of %zu", limit,
                   launch->group_size);
}

static int enqueue(struct device *device, cl_kernel kernel, cl_command_queue commands,
                   const struct launch *launch, cl_event *event, struct error *error) {
  for (int i = 0; i < launch->argument_count; i++) {
    const struct argument *argument = &launch->arguments[i];
    cl_int code = argument->buffer
                      ? cl.SetKernelArg(kernel, i, sizeof(cl_mem), &argument->buffer->handle)
                      : cl.SetKernelArg(kernel, i, sizeof argument->bits, &argument->bits);
    if (code != CL_SUCCESS)
      return opencl_error(error, code, "set a kernel's argument");
  }
  size_t items = launch->groups * launch->group_size;
  cl_int code = cl.EnqueueNDRangeKernel(commands, kernel, 1, NULL, &items, &launch->group_size, 0,
                                        NULL, event);
  return code == CL_SUCCESS ? SQLITE_OK : explain_refusal(device, kernel, launch, code, error);
}

static int enqueue_first(struct device *device, struct kernel *kernel, cl_command_queue commands,
                         const struct launch *launch, cl_event *event, struct error *error) {
  cl_event launched = NULL;
  int status = machine_code_begin(error);
  if (status == SQLITE_OK)
    status = enqueue(device, kernel->handle, commands, launch, &launched, error);
  machine_code_end_after(commands, launched);
  if (event)
    *event = launched;
  else if (launched)
    cl.ReleaseEvent(launched);
  return status;
}

static int enqueue_on_pocl(struct device *device, struct kernel *kernel, cl_command_queue commands,
                           const struct launch *launch, cl_event *event, bool *first,
                           struct error *error) {
  enum machine_work work = machine_code_work(&kernel->code, launch);
  int status = work == MACHINE_RUN ? SQLITE_OK : conditions_check(&device->facts, error);
  if (status == SQLITE_OK)
    status = follow(kernel, commands, error);
  if (status != SQLITE_OK)
    return status;
  *first |= work != MACHINE_RUN;
  status = work == MACHINE_MAKE ? enqueue_first(device, kernel, commands, launch, event, error)
                                : enqueue(device, kernel->handle, commands, launch, event, error);
  if (status == SQLITE_OK)
    machine_code_note(&kernel->code, launch);
  return status;
}

int program_enqueue(struct program *program, cl_command_queue commands, const struct launch *launch,
                    cl_event *event, bool *first, struct error *error) {
  pthread_mutex_lock(&program->launching);
  const struct kernel *known = program->kernels;
  struct kernel *kernel = find_kernel(program, launch->kernel, error);
  *first |= program->kernels != known;
  int status = kernel ? SQLITE_OK : error->code;
  if (kernel && program->device->facts.is_pocl)
    status = enqueue_on_pocl(program->device, kernel, commands, launch, event, first, error);
  else if (kernel)
    status = enqueue(program->device, kernel->handle, commands, launch, event, error);
  pthread_mutex_unlock(&program->launching);
  if (status != SQLITE_OK)
    error_set(error, status, "%s, for %s", error->message, launch->kernel);
  return status;
}
