/* Functions of text, and casts. Most are those of kernels/lib/text.cl. */
#include "column/decimal.h"
#include "plan/native/pattern.h"
#include "stats/kernel_library.h"

enum {
  INTEGER_BYTES = 20,
  MOST_DIGITS = 18, /* that every version reads, after any zeros */
  MOST_SCALE = 22
};

/* An argument as text. The bytes of an integer lie in `room`. */
struct argument {
  long at, end;
  unsigned char room[INTEGER_BYTES];
};

/* False for a blob or a real, which versions and builds read differently. */
static bool read_text(const struct value *value, struct argument *text) {
  if (value->type == SQLITE_TEXT) {
    text->at = (long)(value->length ? value->bytes : (const uchar *)"");
    text->end = text->at + value->length;
    return true;
  }
  if (value->type != SQLITE_INTEGER)
    return false;
  unsigned char *at = text->room + INTEGER_BYTES;
  uint64_t left = value->integer < 0 ? 0 - (uint64_t)value->integer : (uint64_t)value->integer;
  do
    *--at = (unsigned char)('0' + left % 10);
  while (left /= 10);
  if (value->integer < 0)
    *--at = '-';
  text->at = (long)at;
  text->end = (long)(text->room + INTEGER_BYTES);
  return true;
}

static bool read_texts(const struct native_call *call, struct argument *texts) {
  for (int i = 0; i < call->count; i++)
    if (!read_text(&call->in[i], &texts[i]))
      return false;
  return true;
}

static void append(const struct native_call *call, long at, long end) {
  buffer_append(call->space, text_between(at, end).at, (size_t)(end - at));
}

/* A text_part() of the first argument. */
static struct value part_of(const struct native_call *call, const struct argument *text,
                            long part) {
  long at = text->at + (part >> 32), end = at + (uint32_t)part;
  if (call->in[0].type == SQLITE_TEXT && end > at)
    return value_text(text_between(at, end).at, (uint32_t)part);
  append(call, at, end);
  return call_result(call);
}

static struct value length(const struct native_call *call) {
  struct argument x;
  return read_text(call->in, &x) ? value_integer(text_length(x.at, x.end)) : undecided();
}

static struct value concatenation(const struct native_call *call) {
  struct argument text;
  for (int i = 0; i < call->count; i++) {
    if (!read_text(&call->in[i], &text))
      return undecided();
    append(call, text.at, text.end);
  }
  return call_result(call);
}

static struct value in_case(const struct native_call *call, uint32_t fold) {
  struct value result = concatenation(call);
  unsigned char *bytes = call->space->bytes;
  for (uint32_t i = 0; i < result.length; i++)
    bytes[i] = (unsigned char)folded(bytes[i], fold);
  return result;
}

static struct value lower(const struct native_call *call) {
  return in_case(call, FOLD_LOWER);
}

static struct value upper(const struct native_call *call) {
  return in_case(call, FOLD_UPPER);
}

/* NOCASE compares up to a NUL, and then by length. */
static struct value nocase_key(const struct native_call *call) {
  if (call->in[0].type != SQLITE_TEXT)
    return call->in[0];
  struct value key = lower(call);
  unsigned char *nul = key.length ? memchr(call->space->bytes, 0, key.length) : NULL;
  if (nul)
    memset(nul, 0, (size_t)(call->space->bytes + key.length - nul));
  return key;
}

const struct native native_nocase_key = {"", 1, 1, nocase_key, NULL, TAKES_VALUES};

static struct value substring(const struct native_call *call) {
  struct argument x;
  for (int i = 1; i < call->count; i++)
    if (call->in[i].type != SQLITE_INTEGER || call->in[i].integer < -INT32_MAX ||
        call->in[i].integer > INT32_MAX)
      return undecided();
  if (!read_text(call->in, &x))
    return undecided();
  long count = call->count == 3 ? call->in[2].integer : call->dialect->most_bytes;
  return part_of(call, &x, text_substring(x.at, x.end, call->in[1].integer, count));
}

static struct value position(const struct native_call *call) {
  struct argument x[2] = {0};
  if (!read_texts(call, x))
    return undecided();
  return value_integer(text_find(x[0].at, x[0].end, FOLD_NONE, x[1].at, x[1].end, FOLD_NONE));
}

static struct value trimmed(const struct native_call *call, int sides) {
  static const char space[] = " ";
  struct argument x[2] = {[1] = {.at = (long)space, .end = (long)(space + 1)}};
  if (!read_texts(call, x))
    return undecided();
  return part_of(call, x, text_trim(x[0].at, x[0].end, FOLD_NONE, x[1].at, x[1].end, sides));
}

static struct value trim(const struct native_call *call) {
  return trimmed(call, TRIM_LEFT | TRIM_RIGHT);
}

static struct value left_trim(const struct native_call *call) {
  return trimmed(call, TRIM_LEFT);
}

static struct value right_trim(const struct native_call *call) {
  return trimmed(call, TRIM_RIGHT);
}

/* With nothing to look for, the result depends on the version. */
static struct value replace(const struct native_call *call) {
  struct argument x[3] = {0};
  if (call->in[0].type == SQLITE_NULL)
    return value_null();
  if (!read_texts(call, x) || !text_has_more(text_between(x[1].at, x[1].end)))
    return undecided();
  long at = x[0].at, sought = x[1].end - x[1].at;
  while ((int64_t)call->space->length < call->dialect->most_bytes) {
    long found = (long)memmem(text_between(at, at).at, (size_t)(x[0].end - at),
                              text_between(x[1].at, x[1].end).at, (size_t)sought);
    append(call, at, found ? found : x[0].end);
    if (!found)
      break;
    append(call, x[2].at, x[2].end);
    at = found + sought;
  }
  return call_result(call);
}

static const void *prepare_pattern(const struct call_site *site) {
  return pattern_of(site);
}

static struct value matches(const struct native_call *call) {
  const struct pattern *pattern = call->prepared;
  struct argument x;
  if (!read_text(&call->in[1], &x))
    return undecided();
  return value_integer(
      text_matches(pattern->words, x.at, x.end, pattern->ignores_case ? FOLD_LOWER : FOLD_NONE));
}

/* Versions round alike only well away from a tie. Those from 3.43 to 3.46 multiply by a tenth in
 * long doubles, again and again, and so may err by 0.007 of the gap between two reals. */
struct value native_decimal(int64_t digits, int scale) {
  long double exact = (long double)digits / decimal_power(scale);
  double real = (double)exact, gap = fabs(real) - nextafter(fabs(real), 0);
  return fabsl(exact - real) <= 0.492 * gap ? value_real(real) : undecided();
}

struct value native_number(const unsigned char *at, const unsigned char *end) {
  bool negative = at < end && *at == '-';
  const unsigned char *first = at + negative, *point = NULL;
  int64_t digits = 0;
  int count = 0;
  for (at = first; at < end; at++) {
    if (*at == '.' && !point && at > first)
      point = at;
    else if (*at < '0' || *at > '9' || (count += digits > 0 || *at > '0') > MOST_DIGITS)
      return undecided();
    else
      digits = digits * 10 + (*at - '0');
  }
  if (first == end || (negative && digits == 0) || (point && end - point - 1 > MOST_SCALE))
    return undecided();
  digits = negative ? -digits : digits;
  return point ? native_decimal(digits, (int)(end - point - 1)) : value_integer(digits);
}

static const void *cast_target(const struct call_site *site) {
  enum affinity affinity = site->expr->affinity;
  return affinity == AFFINITY_TEXT || affinity > AFFINITY_NUMERIC ? site->expr : NULL;
}

static struct value cast(const struct native_call *call) {
  enum affinity affinity = ((const struct expr *)call->prepared)->affinity;
  struct value value = call->in[0];
  struct argument x;
  if (affinity == AFFINITY_TEXT)
    return value.type == SQLITE_TEXT ? value : concatenation(call);
  if (value.type == SQLITE_FLOAT)
    return affinity == AFFINITY_REAL ? value : value_integer(real_to_integer(value.real));
  if (!read_text(&value, &x))
    return undecided();
  if (affinity == AFFINITY_INTEGER)
    return value_integer(text_integer(x.at, x.end));
  struct text text = text_between(x.at, x.end);
  value = native_number(text.at, text.end);
  if (value.type != SQLITE_INTEGER)
    return value;
  return integer_fits_real(value.integer) ? value_real((double)value.integer) : undecided();
}

const struct native native_texts[] = {{"||", 2, 2, concatenation, NULL, TAKES_VALUES},
                                      {"cast", 1, 1, cast, cast_target, TAKES_VALUES},
                                      {"glob", 2, 2, matches, prepare_pattern, TAKES_VALUES},
                                      {"instr", 2, 2, position, NULL, TAKES_VALUES},
                                      {"length", 1, 1, length, NULL, TAKES_VALUES},
                                      {"like", 2, 3, matches, prepare_pattern, TAKES_VALUES},
                                      {"lower", 1, 1, lower, NULL, TAKES_VALUES},
                                      {"ltrim", 1, 2, left_trim, NULL, TAKES_VALUES},
                                      {"replace", 3, 3, replace, NULL, TAKES_NULL},
                                      {"rtrim", 1, 2, right_trim, NULL, TAKES_VALUES},
                                      {"substr", 2, 3, substring, NULL, TAKES_VALUES},
                                      {"substring", 2, 3, substring, NULL, TAKES_VALUES},
                                      {"trim", 1, 2, trim, NULL, TAKES_VALUES},
                                      {"upper", 1, 1, upper, NULL, TAKES_VALUES},
                                      {0}};
