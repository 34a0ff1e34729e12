/* JSON functions with a constant path. One pass checks a whole document and finds the path's value.
 * Only strict JSON is decided: the rest is JSON5 in some versions, and an error in others. */
#include "plan/native/native.h"

#include <stdlib.h>

#define INLINE static inline __attribute__((always_inline))

enum {
  MOST_DEPTH = 100,
  MOST_INDEX_DIGITS = 9
};

/* Paths */

struct path_step {
  const char *key; /* or NULL for an array's item */
  size_t key_length;
  int64_t index;
};

struct path {
  struct path_step *steps;
  int count;
};

static const char DIGITS[] = "0123456789";
static const char WORD[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/* Returns where the step ends, or NULL. */
static const char *read_step(const char *at, struct path_step *step) {
  if (*at == '[') {
    size_t count = strspn(at + 1, DIGITS);
    step->index = strtol(at + 1, NULL, 10);
    return count > 0 && count <= MOST_INDEX_DIGITS && at[count + 1] == ']' ? at + count + 2 : NULL;
  }
  if (*at != '.')
    return NULL;
  bool quoted = at[1] == '"';
  step->key = at + 1 + quoted;
  step->key_length = strcspn(step->key, quoted ? "\"\\" : ".[\"\\");
  const char *end = step->key + step->key_length;
  return step->key_length == 0 || (quoted && *end != '"') ? NULL : end + quoted;
}

/* -> and ->> also take a bare key or index. */
static const char *path_text(const struct call_site *site) {
  if (site->expr->argument_count == 1)
    return "$";
  const struct value *given = site->constants[1];
  const char *text = site_string(site, 1);
  if (site->expr->text[0] != '-')
    return text;
  if (given && given->type == SQLITE_INTEGER)
    return arena_printf(site->arena, "$[%lld]", (long long)given->integer);
  bool is_key = text && strspn(text, DIGITS) == 0 && strspn(text, WORD) == strlen(text);
  return is_key ? arena_printf(site->arena, "$.%s", text) : text;
}

static const void *prepare(const struct call_site *site) {
  const char *at = path_text(site);
  if (!at || *at++ != '$')
    return NULL;
  struct path *path = ARENA_NEW(site->arena, struct path);
  while (*at) {
    struct path_step step = {0};
    if (!(at = read_step(at, &step)))
      return NULL;
    ARENA_PUSH(site->arena, path->steps, path->count, step);
  }
  return path;
}

/* Documents. Each function passes what it names, and is false if that is not there. */

struct element {
  const unsigned char *at, *end; /* NULL if the path leads nowhere */
  int64_t item_count;            /* of an array */
};

struct scanner {
  const unsigned char *at, *end;
  const struct path *path;
  bool escaped; /* the last string has an escape */
  struct element found;
};

static bool is_space(unsigned char byte) {
  return byte <= ' ' && (byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r');
}

static inline void pass_space(struct scanner *scanner) {
  while (scanner->at < scanner->end && is_space(*scanner->at))
    scanner->at++;
}

INLINE bool pass(struct scanner *scanner, unsigned char byte) {
  if (scanner->at == scanner->end || *scanner->at != byte)
    return false;
  scanner->at++;
  return true;
}

static inline bool pass_token(struct scanner *scanner, unsigned char byte) {
  pass_space(scanner);
  return pass(scanner, byte);
}

static bool pass_word(struct scanner *scanner, const char *word) {
  while (*word && pass(scanner, (unsigned char)*word))
    word++;
  return !*word;
}

static bool pass_digits(struct scanner *scanner) {
  const unsigned char *first = scanner->at;
  while (scanner->at < scanner->end && *scanner->at >= '0' && *scanner->at <= '9')
    scanner->at++;
  return scanner->at > first;
}

static bool pass_number(struct scanner *scanner) {
  pass(scanner, '-');
  if (!(pass(scanner, '0') || pass_digits(scanner)) ||
      (pass(scanner, '.') && !pass_digits(scanner)))
    return false;
  if (!pass(scanner, 'e') && !pass(scanner, 'E'))
    return true;
  if (!pass(scanner, '+'))
    pass(scanner, '-');
  return pass_digits(scanner);
}

/* The character of the escape after a backslash, or -1. */
static int32_t pass_escape(struct scanner *scanner) {
  static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  if (!pass(scanner, 'u')) {
    const char *letter =
        scanner->at < scanner->end ? memchr(letters, *scanner->at++, sizeof letters - 1) : NULL;
    return letter ? meanings[letter - letters] : -1;
  }
  char digits[5] = {0};
  if (scanner->end - scanner->at < 4)
    return -1;
  memcpy(digits, scanner->at, 4);
  scanner->at += 4;
  return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (int32_t)strtol(digits, NULL, 16) : -1;
}

/* Up to the next quote, backslash or control character, a word at a time. */
INLINE const unsigned char *pass_plain(const unsigned char *at, const unsigned char *end) {
  static const uint64_t ones = 0x0101010101010101U;
  for (uint64_t word; end - at >= 8; at += 8) {
    memcpy(&word, at, sizeof word);
    uint64_t quotes = (word ^ ones * '"') - ones, backslashes = (word ^ ones * '\\') - ones;
    uint64_t stops = (quotes | backslashes | (word - ones * ' ')) & ~word & ones << 7;
    if (stops)
      return at + __builtin_ctzll(stops) / 8;
  }
  while (at < end && *at != '"' && *at != '\\' && *at >= ' ')
    at++;
  return at;
}

/* After its opening quote. */
INLINE bool pass_string(struct scanner *scanner) {
  scanner->escaped = false;
  for (;;) {
    scanner->at = pass_plain(scanner->at, scanner->end);
    if (!pass(scanner, '\\'))
      return pass(scanner, '"');
    scanner->escaped = true;
    if (pass_escape(scanner) < 0)
      return false;
  }
}

INLINE bool pass_element(struct scanner *scanner, int depth, bool on_path);

/* The first member with a key counts. Versions differ on whether an escaped key can match. */
static bool pass_members(struct scanner *scanner, int depth, const struct path_step *step) {
  if (pass_token(scanner, '}'))
    return true;
  do {
    if (!pass_token(scanner, '"'))
      return false;
    const unsigned char *key = scanner->at;
    if (!pass_string(scanner) || (step && scanner->escaped))
      return false;
    bool on_path = step && (size_t)(scanner->at - 1 - key) == step->key_length &&
                   memcmp(key, step->key, step->key_length) == 0;
    if (!pass_token(scanner, ':') || !pass_element(scanner, depth + 1, on_path))
      return false;
    step = on_path ? NULL : step;
  } while (pass_token(scanner, ','));
  return pass(scanner, '}');
}

static bool pass_items(struct scanner *scanner, int depth, const struct path_step *step,
                       int64_t *count) {
  if (pass_token(scanner, ']'))
    return true;
  do {
    if (!pass_element(scanner, depth + 1, step && step->index == *count))
      return false;
    ++*count;
  } while (pass_token(scanner, ','));
  return pass(scanner, ']');
}

/* `on_path` if the path's first `depth` steps lead here. */
INLINE bool pass_element(struct scanner *scanner, int depth, bool on_path) {
  pass_space(scanner);
  if (scanner->at == scanner->end || depth > MOST_DEPTH)
    return false;
  const struct path_step *step =
      on_path && depth < scanner->path->count ? &scanner->path->steps[depth] : NULL;
  struct element element = {.at = scanner->at};
  bool passed;
  if (pass(scanner, '"'))
    passed = pass_string(scanner);
  else if (pass(scanner, '{'))
    passed = pass_members(scanner, depth, step && step->key ? step : NULL);
  else if (pass(scanner, '['))
    passed = pass_items(scanner, depth, step && !step->key ? step : NULL, &element.item_count);
  else if (*element.at == 't' || *element.at == 'f' || *element.at == 'n')
    passed = pass_word(scanner, *element.at == 't'   ? "true"
                                : *element.at == 'f' ? "false"
                                                     : "null");
  else
    passed = pass_number(scanner);
  element.end = scanner->at;
  if (on_path && !step)
    scanner->found = element;
  return passed;
}

/* What `read` makes of the element at the call's path. */
static struct value at_path(const struct native_call *call,
                            struct value (*read)(const struct native_call *call,
                                                 struct element element)) {
  const struct value *document = call->in;
  if (document->type != SQLITE_TEXT || document->length == 0)
    return undecided();
  struct scanner scanner = {document->bytes, document->bytes + document->length,
                            .path = call->prepared};
  bool passed = pass_element(&scanner, 0, true);
  pass_space(&scanner);
  if (!passed || scanner.at != scanner.end)
    return undecided();
  return scanner.found.at ? read(call, scanner.found) : value_null();
}

/* Results */

static struct value without_spaces(const struct native_call *call, struct element element) {
  struct scanner scanner = {.at = element.at, .end = element.end};
  for (; scanner.at < scanner.end; pass_space(&scanner)) {
    const unsigned char *first = scanner.at++;
    if (*first == '"')
      pass_string(&scanner);
    buffer_append(call->space, first, (size_t)(scanner.at - first));
  }
  return call_result(call);
}

static void append_character(struct buffer *out, int32_t point) {
  int further = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  buffer_append_byte(out,
                     (unsigned char)((further ? 0xFF80 >> further : 0) | point >> 6 * further));
  while (further-- > 0)
    buffer_append_byte(out, (unsigned char)(0x80 | (point >> 6 * further & 0x3F)));
}

/* Versions differ on NULs, and on surrogates that are not a pair. */
static struct value unquoted(const struct native_call *call, struct element element) {
  struct scanner scanner = {.at = element.at + 1, .end = element.end - 1};
  if (!memchr(scanner.at, '\\', (size_t)(scanner.end - scanner.at)))
    return value_text(scanner.at, (uint32_t)(scanner.end - scanner.at));
  while (scanner.at < scanner.end) {
    if (!pass(&scanner, '\\')) {
      buffer_append_byte(call->space, *scanner.at++);
      continue;
    }
    int32_t point = pass_escape(&scanner);
    if (point >> 11 == 0xD800 >> 11) {
      int32_t low = point < 0xDC00 && pass(&scanner, '\\') ? pass_escape(&scanner) : 0;
      point = low >> 10 == 0xDC00 >> 10 ? 0x10000 + ((point & 0x3FF) << 10 | (low & 0x3FF)) : 0;
    }
    if (point == 0)
      return undecided();
    append_character(call->space, point);
  }
  return call_result(call);
}

static struct value sql_value(const struct native_call *call, struct element element) {
  switch (*element.at) {
  case '"':
    return unquoted(call, element);
  case '{':
  case '[':
    return without_spaces(call, element);
  case 't':
  case 'f':
    return value_integer(*element.at == 't');
  case 'n':
    return value_null();
  default:
    return native_number(element.at, element.end);
  }
}

static struct value type_name(const struct native_call *call, struct element element) {
  (void)call;
  static const char firsts[] = "\"{[tfn";
  static const char *const names[] = {"text", "object", "array", "true", "false", "null"};
  const char *first = strchr(firsts, *element.at);
  const char *name = first ? names[first - firsts] : "integer";
  for (const unsigned char *at = element.at; !first && at < element.end; at++)
    if (strchr(".eE", *at))
      name = "real";
  return value_text(name, (uint32_t)strlen(name));
}

static struct value item_count(const struct native_call *call, struct element element) {
  (void)call;
  return value_integer(element.item_count);
}

static struct value one(const struct native_call *call, struct element element) {
  (void)call, (void)element;
  return value_integer(1);
}

static struct value valid(const struct native_call *call) {
  return at_path(call, one);
}

static struct value extract(const struct native_call *call) {
  return at_path(call, sql_value);
}

static struct value extract_json(const struct native_call *call) {
  return at_path(call, without_spaces);
}

static struct value type(const struct native_call *call) {
  return at_path(call, type_name);
}

static struct value array_length(const struct native_call *call) {
  return at_path(call, item_count);
}

const struct native native_json[] = {
    {"->", 2, 2, extract_json, prepare, TAKES_VALUES},
    {"->>", 2, 2, extract, prepare, TAKES_VALUES},
    {"json_array_length", 1, 2, array_length, prepare, TAKES_VALUES},
    {"json_extract", 2, 2, extract, prepare, TAKES_VALUES},
    {"json_valid", 1, 1, valid, prepare, TAKES_NULL}, /* which is 0 for NULL in older versions */
    {"json_type", 1, 2, type, prepare, TAKES_VALUES},
    {0}};
