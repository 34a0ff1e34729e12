#include "device/survey.h"

#include "device/conditions.h"
#include "device/settings.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  PLATFORM_LIMIT = 16,
  GROUP_SIZE_LIMIT = 1024,
  GPU_LOCAL_BYTES = 48 << 10 /* NVIDIA's, for a CPU that stands in for a GPU */
};

static void note_missing(struct survey *survey, const char *reason) {
  const char *earlier = survey->missing.message;
  error_set(&survey->missing, SIEVE_DECLINED, "%s%s%s", earlier, *earlier ? "; " : "", reason);
}

static void note_failure(struct survey *survey, cl_int code, const char *action) {
  struct error error;
  opencl_error(&error, code, action);
  note_missing(survey, error.message);
  survey->incomplete = true;
}

/* Questions to one device. The first failure is sticky. */
struct inquiry {
  cl_device_id id;
  cl_int code;
};

/* Any of OpenCL's unsigned types, on a little-endian host. */
static uint64_t ask_number(struct inquiry *inquiry, cl_device_info what) {
  uint64_t number = 0;
  if (inquiry->code == CL_SUCCESS)
    inquiry->code = cl.GetDeviceInfo(inquiry->id, what, sizeof number, &number, NULL);
  return number;
}

/* The text is valid until the next question. */
static const char *ask_text(struct inquiry *inquiry, cl_device_info what) {
  static char text[16384];
  if (inquiry->code == CL_SUCCESS)
    inquiry->code = cl.GetDeviceInfo(inquiry->id, what, sizeof text - 1, text, NULL);
  return inquiry->code == CL_SUCCESS ? text : "";
}

static void copy_text(char copy[SURVEY_TEXT_SIZE], const char *text) {
  size_t length = strnlen(text, SURVEY_TEXT_SIZE - 1);
  memcpy(copy, text, length);
  copy[length] = 0;
}

static const char *find_unfitness(struct inquiry *inquiry) {
  if (!ask_number(inquiry, CL_DEVICE_AVAILABLE))
    return "its driver says that it is not available";
  if (!ask_number(inquiry, CL_DEVICE_COMPILER_AVAILABLE))
    return "its driver has no compiler";
  if (!ask_number(inquiry, CL_DEVICE_ENDIAN_LITTLE))
    return "it is big-endian";
  if (strcmp(ask_text(inquiry, CL_DEVICE_OPENCL_C_VERSION), "OpenCL C 1.2") < 0)
    return "it lacks OpenCL C 1.2";
  return NULL;
}

static void ask_traits(struct inquiry *inquiry, struct device_facts *facts) {
  struct device_traits *traits = &facts->traits;
  const char *extensions = ask_text(inquiry, CL_DEVICE_EXTENSIONS);
  traits->fp64 = strstr(extensions, "cl_khr_fp64") != NULL;
  traits->atomics64 = strstr(extensions, "cl_khr_int64_base_atomics") != NULL;
  facts->has_nv_buffers = strstr(extensions, "cl_nv_create_buffer") != NULL;
  traits->is_gpu = !facts->is_cpu;
  traits->host_memory = facts->is_cpu && facts->unified;
  traits->compute_units = (int)ask_number(inquiry, CL_DEVICE_MAX_COMPUTE_UNITS);
  uint64_t group_size = ask_number(inquiry, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  traits->group_size = group_size < GROUP_SIZE_LIMIT ? (int)group_size : GROUP_SIZE_LIMIT;
  traits->largest_group = traits->group_size;
  traits->local_bytes = ask_number(inquiry, CL_DEVICE_LOCAL_MEM_SIZE);
  traits->argument_bytes = ask_number(inquiry, CL_DEVICE_MAX_PARAMETER_SIZE);
  traits->largest_buffer = ask_number(inquiry, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
}

static void pretend(struct device_traits *traits) {
  const struct device_settings *settings = device_settings_lock();
  traits->fp64 &= !settings->hide_fp64;
  traits->atomics64 &= !settings->hide_atomics64;
  if (settings->gpu_shape) {
    traits->is_gpu = true;
    traits->host_memory = false;
    if (traits->local_bytes > GPU_LOCAL_BYTES)
      traits->local_bytes = GPU_LOCAL_BYTES;
  }
  device_settings_unlock();
}

/* `facts` comes with what its platform says. */
static cl_int describe_device(struct device_facts *facts) {
  static const cl_device_info identifying[] = {CL_DEVICE_NAME, CL_DEVICE_VENDOR, CL_DEVICE_VERSION,
                                               CL_DRIVER_VERSION};
  struct inquiry inquiry = {facts->id, CL_SUCCESS};
  for (int i = 0; i < COUNT_OF(identifying); i++) {
    const char *text = ask_text(&inquiry, identifying[i]);
    facts->identity = hash_extend(facts->identity, text, strlen(text));
  }
  copy_text(facts->name, ask_text(&inquiry, CL_DEVICE_NAME));
  copy_text(facts->driver, ask_text(&inquiry, CL_DRIVER_VERSION));
  uint64_t type = ask_number(&inquiry, CL_DEVICE_TYPE);
  facts->is_cpu = type & CL_DEVICE_TYPE_CPU; /* Oclgrind claims every type */
  facts->is_gpu = (type & CL_DEVICE_TYPE_GPU) && !facts->is_cpu;
  facts->runs_linker = facts->is_pocl && facts->is_cpu;
  facts->unified = ask_number(&inquiry, CL_DEVICE_HOST_UNIFIED_MEMORY);
  facts->memory_bytes = ask_number(&inquiry, CL_DEVICE_GLOBAL_MEM_SIZE);
  facts->unfit = find_unfitness(&inquiry);
  ask_traits(&inquiry, facts);
  pretend(&facts->traits);
  return inquiry.code;
}

static cl_int describe_platform(struct device_facts *facts) {
  char version[1024] = "";
  cl_int code = cl.GetPlatformInfo(facts->platform_id, CL_PLATFORM_NAME, sizeof facts->platform - 1,
                                   facts->platform, NULL);
  if (code == CL_SUCCESS)
    code = cl.GetPlatformInfo(facts->platform_id, CL_PLATFORM_VERSION, sizeof version - 1, version,
                              NULL);
  facts->identity = hash_bytes(version, strlen(version));
  facts->one_thread = strstr(facts->platform, "Oclgrind") != NULL;
  facts->is_pocl = strstr(facts->platform, "Portable Computing Language") != NULL;
  return code;
}

static void survey_platform(struct survey *survey, cl_platform_id platform) {
  struct device_facts shared = {.platform_id = platform};
  cl_device_id ids[SURVEY_LIMIT];
  cl_uint count = 0;
  cl_int code = describe_platform(&shared);
  if (code == CL_SUCCESS)
    code = cl.GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, SURVEY_LIMIT, ids, &count);
  if (code != CL_SUCCESS) {
    if (code != CL_DEVICE_NOT_FOUND)
      note_failure(survey, code, "list its devices");
    else if (shared.is_pocl)
      note_missing(survey, "PoCL offers no device, as happens when it cannot write its cache "
                           "folder; name one that it can write in POCL_CACHE_DIR");
    return;
  }
  for (cl_uint i = 0; i < count && survey->count < SURVEY_LIMIT; i++) {
    struct device_facts *facts = &survey->devices[survey->count];
    *facts = shared;
    facts->id = ids[i];
    code = describe_device(facts);
    if (code == CL_SUCCESS)
      survey->count++;
    else
      note_failure(survey, code, "describe a device");
  }
}

static void try_listed_driver(struct survey *survey, const char *listing) {
  char library[PATH_MAX] = "";
  FILE *file = fopen(listing, "re");
  if (!file)
    return;
  bool has_line = fgets(library, sizeof library, file) != NULL;
  (void)fclose(file);
  library[strcspn(library, "\r\n")] = 0;
  if (!has_line || dlopen(library, RTLD_LAZY | RTLD_LOCAL))
    return;
  struct error failure;
  error_set(&failure, SIEVE_DECLINED, "the driver that %s lists does not load: %s", listing,
            dlerror());
  note_missing(survey, failure.message);
}

/* OpenCL's loader passes over such a driver without a word. */
static void look_for_broken_drivers(struct survey *survey) {
  const char *folder = secure_getenv("OCL_ICD_VENDORS");
  char pattern[PATH_MAX];
  (void)snprintf(pattern, sizeof pattern, "%s/*.icd",
                 folder && *folder ? folder : "/etc/OpenCL/vendors");
  glob_t listings = {0};
  if (glob(pattern, 0, NULL, &listings) == 0)
    for (size_t i = 0; i < listings.gl_pathc; i++)
      try_listed_driver(survey, listings.gl_pathv[i]);
  globfree(&listings);
}

static void survey_platforms(struct survey *survey) {
  cl_platform_id platforms[PLATFORM_LIMIT];
  cl_uint count = 0;
  cl_int code = cl.GetPlatformIDs(PLATFORM_LIMIT, platforms, &count);
  bool has_none = code == CL_PLATFORM_NOT_FOUND_KHR || (code == CL_SUCCESS && count == 0);
  look_for_broken_drivers(survey);
  if (has_none && !*survey->missing.message)
    note_missing(survey, "there is no OpenCL driver; install your GPU's, or pocl-opencl-icd");
  else if (!has_none && code != CL_SUCCESS)
    note_failure(survey, code, "list its platforms");
  for (cl_uint i = 0; code == CL_SUCCESS && i < count && i < PLATFORM_LIMIT; i++)
    survey_platform(survey, platforms[i]);
}

static void look_for_unlisted_nvidia(struct survey *survey) {
  for (int i = 0; i < survey->count; i++)
    if (strstr(survey->devices[i].platform, "NVIDIA"))
      return;
  if (!survey->incomplete && dlopen("libnvidia-opencl.so.1", RTLD_LAZY | RTLD_LOCAL))
    note_missing(survey, "NVIDIA's driver is installed but offers no device; if nvidia.icd is "
                         "missing, write the line libnvidia-opencl.so.1 to "
                         "/etc/OpenCL/vendors/nvidia.icd, or to nvidia.icd in a folder that "
                         "OCL_ICD_VENDORS names");
}

/* PoCL sets this variable as it starts, and the host's children would inherit it. */
static const char plugins_variable[] = "HWLOC_PLUGINS_PATH";

static void restore_plugins_variable(const char *before) {
  const char *after = getenv(plugins_variable);
  if (after && !before)
    unsetenv(plugins_variable);
  else if (after && strcmp(before, after) != 0)
    setenv(plugins_variable, before, 1);
}

void survey_take(struct survey *survey) {
  memset(survey, 0, sizeof *survey);
  if (opencl_load(&survey->missing) != SQLITE_OK)
    return;
  const char *plugins = getenv(plugins_variable);
  conditions_note_pocl_folder();
  survey_platforms(survey);
  restore_plugins_variable(plugins);
  look_for_unlisted_nvidia(survey);
}
