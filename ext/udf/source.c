#include "udf/source.h"

#include "base/hash.h"
#include "kernels.h"

#include <math.h>
#include <string.h>

static const struct number_type number_types[] = {{"bool", 1, false, 0, 1},
                                                  {"char", 1, false, INT8_MIN, INT8_MAX},
                                                  {"uchar", 1, false, 0, UINT8_MAX},
                                                  {"short", 2, false, INT16_MIN, INT16_MAX},
                                                  {"ushort", 2, false, 0, UINT16_MAX},
                                                  {"int", 4, false, INT32_MIN, INT32_MAX},
                                                  {"uint", 4, false, 0, UINT32_MAX},
                                                  {"long", 8, false, INT64_MIN, INT64_MAX},
                                                  {"ulong", 8, false, INT64_MIN, INT64_MAX},
                                                  {"float", 4, true, 0, 0},
                                                  {"double", 8, true, 0, 0}};

void number_store(const struct number_type *type, struct value number, void *memory) {
  if (type->real && number.type == SQLITE_INTEGER)
    number.real = (double)number.integer;
  if (type->high == 1)
    number.integer = number.integer != 0;
  if (type->real && type->width == sizeof(float))
    memcpy(memory, &(float){(float)number.real}, sizeof(float));
  else
    memcpy(memory, &number.integer, (size_t)type->width); /* or the bits of the double */
}

struct value number_load(const struct number_type *type, const void *memory) {
  union {
    uint64_t bits;
    float narrow;
    double wide;
  } word = {0};
  memcpy(&word, memory, (size_t)type->width);
  int spare = type->low < 0 ? 64 - 8 * type->width : 0;
  if (!type->real)
    return value_integer((int64_t)(word.bits << spare) >> spare);
  double real = type->width == sizeof(float) ? word.narrow : word.wide;
  return isnan(real) ? value_null() : value_real(real);
}

/* A name, or any other single character. Comments, numbers and strings are passed over. */
struct piece {
  const char *start, *text;
  int depth;      /* of the brackets of any kind around it */
  bool directive; /* it is in a line of the preprocessor's */
};

struct reading {
  struct arena *arena;
  struct piece *pieces;
  int count;
  const char **names; /* to rename */
  int name_count;
  struct user_source source;
};

static bool is_letter(char c) {
  return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

static const char *skip_inert(const char *at) {
  if (strncmp(at, "//", 2) == 0)
    return strchrnul(at, '\n');
  if (strncmp(at, "/*", 2) == 0)
    return strstr(at + 2, "*/") ? strstr(at + 2, "*/") + 2 : strchr(at, 0);
  if (*at == '"' || *at == '\'') {
    const char *end = at + 1;
    while (*end && *end != *at && *end != '\n')
      end += *end == '\\' && end[1] ? 2 : 1;
    return end + (*end == *at);
  }
  if (*at == '\\')
    return at + 1 + strspn(at + 1, "\r") + (at[1 + strspn(at + 1, "\r")] == '\n');
  for (bool number = is_digit(*at); number && (is_letter(*at) || is_digit(*at) || *at == '.');)
    at++;
  return at + strspn(at, " \t\r\f\v");
}

static void split(struct reading *reading, const char *at) {
  int depth = 0;
  bool directive = false;
  for (const char *end; *at; at = end) {
    if ((end = skip_inert(at)) > at)
      continue;
    for (end = at + 1; is_letter(*at) && (is_letter(*end) || is_digit(*end));)
      end++;
    directive = *at == '#' || (directive && *at != '\n');
    depth -= !directive && strchr(")]}", *at);
    if (*at != '\n')
      ARENA_PUSH(reading->arena, reading->pieces, reading->count,
                 ((struct piece){at, arena_copy(reading->arena, at, (size_t)(end - at)), depth,
                                 directive}));
    depth += !directive && strchr("([{", *at);
  }
}

static bool piece_is(const struct reading *reading, int index, const char *text) {
  return index >= 0 && index < reading->count && strcmp(reading->pieces[index].text, text) == 0;
}

static bool is_renamed(const struct reading *reading, const char *name) {
  for (int i = 0; i < reading->name_count; i++)
    if (strcmp(reading->names[i], name) == 0)
      return true;
  return false;
}

static bool declares(const struct reading *reading, int index, bool in_initializer) {
  const struct piece *piece = &reading->pieces[index];
  if (!is_letter(*piece->text) || strncmp(piece->text, "__", 2) == 0 || index + 1 == reading->count)
    return false;
  if (piece->directive)
    return piece_is(reading, index - 1, "define") && piece_is(reading, index - 2, "#");
  if (piece->depth != 0 || in_initializer || piece_is(reading, index, "struct") ||
      piece_is(reading, index, "union") || piece_is(reading, index, "enum"))
    return false;
  return strchr("({=[;,", *piece[1].text);
}

static void find_names(struct reading *reading) {
  bool in_initializer = false;
  for (int i = 0; i < reading->count; i++) {
    const struct piece *piece = &reading->pieces[i];
    if (declares(reading, i, in_initializer))
      ARENA_PUSH(reading->arena, reading->names, reading->name_count, piece->text);
    if (piece->depth == 0 && !piece->directive && strchr("=;,", *piece->text))
      in_initializer = *piece->text == '=';
    reading->source.uses_doubles |= strncmp(piece->text, "double", strlen("double")) == 0;
  }
}

static const struct number_type *find_type(const char *name, bool is_unsigned) {
  for (int i = 0; i < COUNT_OF(number_types); i++)
    if (strcmp(number_types[i].name, name) == 0)
      return &number_types[i + (is_unsigned && i % 2 == 1 && !number_types[i].real)];
  return NULL;
}

/* The pieces from `first` to `name`, which is what they declare. */
static struct user_parameter read_declaration(struct reading *reading, int first, int name) {
  struct user_parameter parameter = {.name = reading->pieces[name].text};
  bool is_unsigned = false;
  for (int i = first; i < name; i++) {
    const char *word = reading->pieces[i].text;
    const char *bare = word + strspn(word, "_");
    if (reading->pieces[i].directive)
      continue;
    is_unsigned |= strcmp(word, "unsigned") == 0;
    parameter.constant |= !parameter.pointer && strcmp(word, "const") == 0;
    parameter.local |= strcmp(bare, "local") == 0 || strcmp(bare, "constant") == 0;
    parameter.pointer |= *word == '*';
    if (!parameter.type)
      parameter.type = find_type(word, is_unsigned);
    if (is_renamed(reading, word))
      parameter.own_type = arena_printf(reading->arena, "%s%s%s",
                                        piece_is(reading, i - 1, "struct") ? "struct " : "",
                                        reading->source.prefix, word);
  }
  if (!parameter.type && is_unsigned)
    parameter.type = find_type("uint", false);
  return parameter;
}

/* The declaration starts at `first`, and `open` is the parenthesis after its name. */
static void read_function(struct reading *reading, int first, int open) {
  struct user_parameter head = read_declaration(reading, first, open - 1);
  struct signature function = {head.name, .result = head.pointer ? NULL : head.type};
  for (int i = first; i < open; i++)
    function.is_kernel |= piece_is(reading, i, "__kernel") || piece_is(reading, i, "kernel");
  int at = open + 1;
  for (int start = at; at < reading->count; at++) {
    const struct piece *piece = &reading->pieces[at];
    if (piece->depth > 1 || (piece->depth == 1 && *piece->text != ','))
      continue;
    if (at - start > 1)
      ARENA_PUSH(reading->arena, function.parameters, function.count,
                 read_declaration(reading, start, at - 1));
    start = at + 1;
    if (piece->depth < 1)
      break;
  }
  if (piece_is(reading, at + 1, "{"))
    ARENA_PUSH(reading->arena, reading->source.functions, reading->source.function_count, function);
}

static void find_functions(struct reading *reading) {
  for (int i = 1, first = 0; i < reading->count; i++) {
    const struct piece *piece = &reading->pieces[i];
    if (piece->depth != 0 || piece->directive)
      continue;
    if (strchr(";}", *piece->text))
      first = i + 1;
    else if (*piece->text == '(' && is_renamed(reading, piece[-1].text))
      read_function(reading, first, i);
  }
}

/* Whether it names a function of kernels/udf/math.cl. */
static bool calls_math(const struct reading *reading) {
  static const char *const names[] = {"exp", "log", "sin", "cos"};
  for (int i = 0; i < reading->count; i++)
    for (int name = 0; name < COUNT_OF(names); name++)
      if (piece_is(reading, i, names[name]))
        return true;
  return false;
}

struct user_source user_source_read(struct arena *arena, const char *name, const char *text) {
  struct reading reading = {.arena = arena};
  struct hash hash = hash_extend(hash_bytes(text, strlen(text)), name, strlen(name));
  reading.source.prefix = arena_printf(arena, "user%012llx_", (unsigned long long)hash.low >> 16);
  split(&reading, text);
  find_names(&reading);
  find_functions(&reading);
  sqlite3_str *renamed = arena_builder(arena);
  if (calls_math(&reading))
    sqlite3_str_appendall(renamed, kernel_udf_math);
  sqlite3_str_appendf(renamed, "#pragma OPENCL FP_CONTRACT OFF\n#line 1 \"%s\"\n", name);
  for (int i = 0; i < reading.count; i++) {
    if (!is_renamed(&reading, reading.pieces[i].text))
      continue;
    sqlite3_str_append(renamed, text, (int)(reading.pieces[i].start - text));
    sqlite3_str_appendall(renamed, reading.source.prefix);
    text = reading.pieces[i].start;
  }
  sqlite3_str_appendf(renamed, "%s\n\n#line 1 \"sieve\"\n", text);
  reading.source.text = arena_text(arena, renamed);
  return reading.source;
}

struct signature *user_source_find(const struct user_source *source, const char *name) {
  for (int i = 0; i < source->function_count; i++)
    if (strcmp(source->functions[i].name, name) == 0)
      return &source->functions[i];
  return NULL;
}
