/* Nearly unique times that a function reads only a part of, such as their day or their hour. One
 * value then stands for all that share the part. */
#include "column/dictionary.h"
#include "plan/core/input.h"
#include "plan/scalar/domain.h"
#include "plan/scalar/evaluate.h"
#include "plan/scalar/scalar.h"

#include <string.h>

enum {
  MINUTE = 60,
  QUARTER_HOUR = 900, /* every time zone's offset is a multiple of it */
  HOUR = 3600,
  DAY = 86400,
  FEW_VALUES = 4096 /* not worth another form of the column */
};

/* In Unix time. SQLite's calendar begins at noon on the day before. */
#define FIRST_WHOLE_DAY (-210866716800)

/* A constant argument as a string; NULL if it is anything else. */
static const char *text_argument(struct planner *planner, const struct expr *call, int index) {
  if (!expr_is_constant(call->arguments[index]))
    return NULL;
  struct value value = evaluate_constant(planner, call->arguments[index]);
  return value.type == SQLITE_TEXT ? arena_copy(planner->arena, value.bytes, value.length) : NULL;
}

static bool has_few_values(const struct term *term) {
  return term->code && term->layout->kind != LAYOUT_DOUBLE &&
         layout_code_count(term->layout) <= FEW_VALUES;
}

/* The longest span in seconds within which a format gives one text; 0 if under a minute. */
static int format_span(const char *format) {
  int span = DAY;
  for (const char *at = strchr(format, '%'); at; at = strchr(at + 2, '%')) {
    if (!at[1] || !strchr("deFGgjmUuVWwY%HIklpPMR", at[1]))
      return 0;
    if (strchr("MR", at[1]))
      span = MINUTE;
    if (strchr("HIklpP", at[1]) && span > HOUR)
      span = HOUR;
  }
  return span;
}

/* Likewise, the span that a modifier does not split. */
static int modifier_span(const char *modifier) {
  if (sqlite3_strlike("start of %", modifier, 0) == 0 ||
      sqlite3_strglob("weekday [0-6]", modifier) == 0)
    return DAY;
  if (sqlite3_stricmp(modifier, "localtime") == 0)
    return QUARTER_HOUR;
  const char *digits = modifier + (*modifier == '+' || *modifier == '-');
  const char *unit = digits + strspn(digits, "0123456789");
  static const char *const units[] = {" hour",  " hours",  " day",  " days",
                                      " month", " months", " year", " years"};
  for (int i = 0; i < COUNT_OF(units) && unit > digits; i++)
    if (sqlite3_stricmp(unit, units[i]) == 0)
      return i < 2 ? HOUR : DAY;
  return 0;
}

/* `span` is that of the result. After "start of" only the day counts, whatever follows. */
static int modifiers_span(struct planner *planner, const struct expr *call, int first, int span) {
  for (int i = call->argument_count - 1; i >= first; i--) {
    const char *modifier = text_argument(planner, call, i);
    int own = modifier ? modifier_span(modifier) : 0;
    if (!own)
      return 0;
    span = own < span || sqlite3_strlike("start of %", modifier, 0) == 0 ? own : span;
  }
  return span;
}

/* The whole seconds of a Unix time. SQLite rounds one to milliseconds of the Julian day. */
static const struct term *whole_seconds(struct planner *planner, const struct term *time) {
  static const int64_t epoch = 210866760000;
  static const double latest = 253402300799; /* the last second of the year 9999 */
  if (time->kind != TERM_NUMBER || !time->real)
    return time->kind == TERM_NUMBER ? time : NULL;
  struct interval bounds = term_interval(time);
  if (bounds.low < (double)-epoch || bounds.high > latest)
    return NULL;
  struct nodes *nodes = planner->nodes;
  struct node *exact =
      node_binary(nodes, OP_MULTIPLY, term_double(planner, time), node_real_constant(nodes, 1000));
  exact = node_binary(nodes, OP_ADD, exact, node_real_constant(nodes, (double)epoch * 1000));
  exact = node_binary(nodes, OP_ADD, exact, node_real_constant(nodes, 0.5));
  struct node *milliseconds =
      node_call(nodes, "real_to_integer", INT64_MIN, INT64_MAX, OPERANDS(exact));
  struct node *seconds = node_binary(nodes, OP_DIVIDE, milliseconds, node_constant(nodes, 1000));
  return term_integer(planner, node_offset(nodes, seconds, -epoch), time->null,
                      (int64_t)bounds.low - 1, (int64_t)bounds.high + 1);
}

static int64_t floor_divide(int64_t dividend, int64_t divisor) {
  return dividend / divisor - (dividend % divisor < 0);
}

/* Unix times, each replaced by the start of its span. */
static const struct term *unix_spans(struct planner *planner, const struct term *time, int span) {
  struct nodes *nodes = planner->nodes;
  int64_t first = floor_divide(time->low, span);
  int64_t count = floor_divide(time->high, span) - first + 1;
  if (count >= domain_limit(planner) || time->low < FIRST_WHOLE_DAY)
    return NULL;
  struct value *values = arena_array(planner->arena, (size_t)count + 1, sizeof *values);
  values[0] = value_null();
  for (int64_t i = 0; i < count; i++)
    values[i + 1] = value_integer((first + i) * span);
  struct layout *layout = ARENA_NEW(planner->arena, struct layout);
  *layout = (struct layout){.kind = LAYOUT_DICTIONARY,
                            .width = 4,
                            .low = 1,
                            .high = (uint64_t)count,
                            .values = values,
                            .types = 1U << SQLITE_INTEGER};
  const int64_t spans[] = {first, count, span};
  layout->identity = hash_bytes(spans, sizeof spans);
  struct node *since =
      node_binary(nodes, OP_CLAMP, node_offset(nodes, time->integer, -first * span),
                  node_argument(nodes, count * span - 1));
  struct node *code =
      node_binary(nodes, OP_ADD, node_binary(nodes, OP_DIVIDE, since, node_constant(nodes, span)),
                  planner->one);
  return term_from_code(planner, layout, node_when(nodes, node_not(nodes, time->null), code),
                        !node_is(time->null, 0));
}

/* What a call of a date function reads. */
struct reading {
  int index; /* of the argument that is the time */
  int span;  /* 0 if it reads all of it, or is another function */
  bool is_unix;
};

static struct reading reading_of(struct planner *planner, const struct expr *call) {
  struct reading reading = {0};
  if (call->kind != EXPR_FUNCTION || !call->built_in || call->argument_count == 0)
    return reading;
  if (strcmp(call->text, "date") == 0) {
    reading.span = DAY;
  } else if (strcmp(call->text, "strftime") == 0) {
    const char *format = text_argument(planner, call, 0);
    reading = (struct reading){1, .span = format ? format_span(format) : 0};
  } else if (strcmp(call->text, "datetime") != 0 && strcmp(call->text, "julianday") != 0 &&
             strcmp(call->text, "unixepoch") != 0) {
    return reading;
  }
  int next = reading.index + 1;
  if (next > call->argument_count || expr_is_constant(call->arguments[reading.index]))
    return (struct reading){0};
  const char *kind = next < call->argument_count ? text_argument(planner, call, next) : NULL;
  reading.is_unix = kind && sqlite3_stricmp(kind, "unixepoch") == 0;
  reading.span = modifiers_span(planner, call, next + reading.is_unix, reading.span);
  return reading;
}

const struct term *coarsen_argument(struct planner *planner, const struct expr *call, int *index) {
  struct reading reading = reading_of(planner, call);
  int span = reading.span;
  *index = reading.index;
  const struct term *time = span ? scalar_term(planner, call->arguments[*index]) : NULL;
  if (!time || has_few_values(time))
    return NULL;
  if (reading.is_unix) {
    time = whole_seconds(planner, time);
    return time ? unix_spans(planner, time, span) : NULL;
  }
  if (span < HOUR || !time->input || time->kind == TERM_NUMBER)
    return NULL;
  return input_column(planner, time->input, time->column, FORM_HOUR);
}

static int64_t integer_argument(struct planner *planner, const struct expr *call, int index) {
  struct value value = expr_is_constant(call->arguments[index])
                           ? evaluate_constant(planner, call->arguments[index])
                           : value_null();
  return value.type == SQLITE_INTEGER && value.integer < INT32_MAX ? value.integer : -1;
}

int coarsen_bytes_read(struct planner *planner, const struct expr *call, int index) {
  if (call->kind == EXPR_FUNCTION && call->built_in && call->argument_count == 3 && index == 0 &&
      (strcmp(call->text, "substr") == 0 || strcmp(call->text, "substring") == 0)) {
    int64_t first = integer_argument(planner, call, 1), count = integer_argument(planner, call, 2);
    return first > 0 && count > 0 && first + count <= FORM_SPACE + 1 ? (int)(first + count - 1)
                                                                     : INT32_MAX;
  }
  struct reading reading = reading_of(planner, call);
  return reading.span == 0 || reading.is_unix || reading.index != index ? INT32_MAX
         : reading.span == DAY  ? (int)sizeof "YYYY-MM-DD" - 1
         : reading.span == HOUR ? (int)sizeof "YYYY-MM-DD HH" - 1
                                : FORM_SPACE;
}
