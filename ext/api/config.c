/* sieve_config(name) reads a setting, and sieve_config(name, value) changes it. */
#include "base/parallel.h"
#include "column/cache.h"
#include "device/device.h"
#include "device/settings.h"
#include "register.h"

#include <inttypes.h>
#include <stddef.h>
#include <string.h>

enum kind {
  KIND_INTEGER, /* an int64_t from `least` to `most` */
  KIND_TEXT,    /* an array of char that holds from `least` to `most` bytes and a NUL */
  KIND_WORD     /* an enum that counts along `words` */
};

struct setting {
  const char *name;
  enum kind kind;
  bool of_device; /* it lies in struct device_settings, and else in struct connection */
  size_t offset;
  int64_t least, most;
  const char *const *words; /* ends with NULL */
  /* Of an integer that a module keeps: sets it unless the argument is negative, and returns it. */
  int64_t (*access)(int64_t);
};

#define CONNECTION(field) .offset = offsetof(struct connection, field)
#define DEVICE(field) .of_device = true, .offset = offsetof(struct device_settings, field)

static const char *const when_words[] = {"auto", "always", "never", NULL};
static const char *const compile_words[] = {"auto", "always", "never", "midway", NULL};
static const char *const decompose_words[] = {"auto", "never", NULL};
static const char *const stream_words[] = {"auto", "always", NULL};

static const struct setting settings[] = {
    {"offload", KIND_WORD, CONNECTION(offload), .words = when_words},
    {"compile", KIND_WORD, CONNECTION(compile), .words = compile_words},
    {"decompose", KIND_WORD, CONNECTION(decompose), .words = decompose_words},
    {"stream", KIND_WORD, CONNECTION(stream), .words = stream_words},
    {"device_decoding", KIND_WORD, CONNECTION(device_decoding), .words = when_words},
    {"batch_rows", KIND_INTEGER, CONNECTION(batch_rows), .least = 1, .most = BATCH_ROWS_LIMIT},
    {"chunk_bytes", KIND_INTEGER, CONNECTION(chunk_bytes), .least = 1, .most = INT64_MAX},
    {"pass_bytes", KIND_INTEGER, CONNECTION(pass_bytes), .least = 1, .most = INT64_MAX},
    {"device", KIND_TEXT, DEVICE(choice), .least = 1, .most = DEVICE_CHOICE_SIZE - 1},
    {"device_memory", KIND_INTEGER, DEVICE(memory), .most = INT64_MAX},
    {"host_cache", KIND_INTEGER, .access = cache_limit, .most = INT64_MAX},
    {"threads", KIND_INTEGER, .access = parallel_limit, .most = INT32_MAX},
    {"pinned_memory", KIND_INTEGER, DEVICE(pinned_memory), .most = INT64_MAX},
    {"cache_folder", KIND_TEXT, DEVICE(cache_folder), .most = PATH_MAX - 1},
    {"cache_bytes", KIND_INTEGER, DEVICE(cache_bytes), .most = INT64_MAX},
    {"cache_programs", KIND_INTEGER, DEVICE(cache_programs), .most = INT32_MAX},
};

/* A setting's value, in the form that it is stored in. */
union stored {
  int64_t integer;
  int word;
  char text[PATH_MAX];
};

static size_t stored_size(const struct setting *setting) {
  if (setting->kind == KIND_TEXT)
    return (size_t)setting->most + 1;
  return setting->kind == KIND_WORD ? sizeof(int) : sizeof(int64_t);
}

static void transfer(struct connection *connection, const struct setting *setting,
                     union stored *value, bool store) {
  if (setting->access) {
    value->integer = setting->access(store ? value->integer : -1);
    return;
  }
  char *owner = setting->of_device ? (char *)device_settings_lock() : (char *)connection;
  if (store)
    memcpy(owner + setting->offset, value, stored_size(setting));
  else
    memcpy(value, owner + setting->offset, stored_size(setting));
  if (setting->of_device)
    device_settings_unlock();
  if (setting->of_device && store)
    device_apply_settings();
}

static bool parse(const struct setting *setting, sqlite3_value *argument, union stored *value) {
  if (setting->kind == KIND_INTEGER) {
    int type = sqlite3_value_numeric_type(argument);
    value->integer = sqlite3_value_int64(argument);
    bool whole = type == SQLITE_INTEGER ||
                 (type == SQLITE_FLOAT && sqlite3_value_double(argument) == (double)value->integer);
    return whole && value->integer >= setting->least && value->integer <= setting->most;
  }
  const char *text = (const char *)sqlite3_value_text(argument);
  int length = sqlite3_value_bytes(argument);
  if (!text || strlen(text) != (size_t)length)
    return false;
  if (setting->kind == KIND_WORD) {
    while (setting->words[value->word] && sqlite3_stricmp(setting->words[value->word], text) != 0)
      value->word++;
    return setting->words[value->word] != NULL;
  }
  if (length < setting->least || length > setting->most)
    return false;
  memcpy(value->text, text, (size_t)length + 1);
  return true;
}

static void refuse_value(sqlite3_context *context, const struct setting *setting) {
  struct error error;
  error_set(&error, SQLITE_ERROR, "sieve_config: %s must be", setting->name);
  if (setting->kind == KIND_WORD)
    for (int i = 0; setting->words[i]; i++)
      error_set(&error, SQLITE_ERROR, "%s%s '%s'", error.message, i ? "," : " one of",
                setting->words[i]);
  else
    error_set(&error, SQLITE_ERROR, "%s %s from %" PRId64 " to %" PRId64, error.message,
              setting->kind == KIND_TEXT ? "text with a length" : "an integer", setting->least,
              setting->most);
  error_to_context(&error, context);
}

static void refuse_name(sqlite3_context *context, const char *name) {
  struct error error;
  error_set(&error, SQLITE_ERROR, "sieve_config: there is no setting '%.100s'; the settings are",
            name ? name : "");
  for (int i = 0; i < COUNT_OF(settings); i++)
    error_set(&error, SQLITE_ERROR, "%s%s %s", error.message, i ? "," : "", settings[i].name);
  error_to_context(&error, context);
}

static const struct setting *find_setting(const char *name) {
  for (int i = 0; name && i < COUNT_OF(settings); i++)
    if (sqlite3_stricmp(settings[i].name, name) == 0)
      return &settings[i];
  return NULL;
}

static void config(sqlite3_context *context, int count, sqlite3_value **arguments) {
  const char *name = (const char *)sqlite3_value_text(arguments[0]);
  const struct setting *setting = find_setting(name);
  if (!setting) {
    refuse_name(context, name);
    return;
  }
  bool store = count == 2;
  union stored value = {.text = ""};
  if (store && !parse(setting, arguments[1], &value)) {
    refuse_value(context, setting);
    return;
  }
  transfer(sqlite3_user_data(context), setting, &value, store);
  if (setting->kind == KIND_INTEGER)
    sqlite3_result_int64(context, value.integer);
  else
    sqlite3_result_text(context,
                        setting->kind == KIND_WORD ? setting->words[value.word] : value.text, -1,
                        SQLITE_TRANSIENT);
}

int config_register(struct connection *connection) {
  int status = connection_add_function(connection, "sieve_config", 1, 0, config);
  if (status == SQLITE_OK)
    status = connection_add_function(connection, "sieve_config", 2, SQLITE_DIRECTONLY, config);
  return status;
}
