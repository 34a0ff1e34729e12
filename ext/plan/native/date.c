/* Date functions with constant modifiers, over ISO text, Unix times and Julian days. A time is a
 * count of milliseconds since 1970. Only days that exist, in the years 1000 to 9999, are decided.
 */
#include "column/decimal.h"
#include "plan/native/native.h"

#include <stdlib.h>

#define SECOND ((int64_t)1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define JULIAN_1970 ((int64_t)210866760000000)
#define FIRST_TIME ((int64_t)-30610224000000)
#define END_OF_TIME ((int64_t)253402300800000)

enum {
  ERA_DAYS = 146097,         /* in 400 years */
  DAYS_BEFORE_1970 = 719468, /* from 1 March of the year 0 */
  MOST_AMOUNT_DIGITS = 6,
  MOST_FRACTION_DIGITS = 9,
  MOST_FIELD_BYTES = 12
};

/* The calendar. Its years begin in March, so that a leap day is the last. */

struct civil {
  int year, month, day;
};

static int64_t floor_to(int64_t time, int64_t unit) {
  return time - (time % unit + unit) % unit;
}

/* A day beyond the month's end lies in the next. */
static inline int64_t time_of(struct civil date) {
  unsigned year = date.year - (date.month <= 2), month = (date.month + 9U) % 12;
  unsigned days =
      year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + date.day - 1;
  return ((int64_t)days - DAYS_BEFORE_1970) * DAY;
}

static inline struct civil civil_of(int64_t time) {
  unsigned days = (unsigned)((uint64_t)(time + DAYS_BEFORE_1970 * DAY) / DAY);
  unsigned century = (4 * days + 3) / ERA_DAYS;
  days -= century * ERA_DAYS / 4;
  unsigned year = (4 * days + 3) / 1461;
  days -= year * 1461 / 4;
  unsigned month = (5 * days + 2) / 153;
  return (struct civil){(int)(100 * century + year + (month >= 10)), (int)((month + 2) % 12 + 1),
                        (int)(days - (153 * month + 2) / 5 + 1)};
}

/* From 0 for Sunday. */
static int weekday_of(int64_t time) {
  return (int)((floor_to(time, DAY) / DAY % 7 + 11) % 7);
}

struct moment {
  int64_t time;
  bool blurred; /* SQLite's milliseconds may differ from these, but its seconds do not */
  bool finer;   /* SQLite has more digits than milliseconds, which %f would round */
};

static bool is_in_calendar(int64_t time) {
  return time >= FIRST_TIME && time < END_OF_TIME;
}

/* Reading a time */

struct reader {
  const unsigned char *at, *end;
  bool failed;
};

static bool take(struct reader *reader, unsigned char byte) {
  if (reader->at == reader->end || *reader->at != byte)
    return false;
  reader->at++;
  return true;
}

static bool sees_digit(const struct reader *reader) {
  return reader->at < reader->end && *reader->at >= '0' && *reader->at <= '9';
}

/* Two digits, after `separator` unless that is 0. */
static inline int read_pair(struct reader *reader, unsigned char separator, int least, int most) {
  if ((separator && !take(reader, separator)) || reader->end - reader->at < 2) {
    reader->failed = true;
    return 0;
  }
  unsigned tens = reader->at[0] - '0', units = reader->at[1] - '0';
  int number = (int)(tens * 10 + units);
  reader->at += 2;
  reader->failed |= tens > 9 || units > 9 || number < least || number > most;
  return number;
}

/* In SQLite's own steps, whose rounding shows. */
static void read_seconds(struct reader *reader, const struct dialect *dialect,
                         struct moment *moment) {
  int whole = read_pair(reader, 0, 0, 59), scale = 0;
  if (!take(reader, '.')) {
    moment->time += whole * SECOND;
    return;
  }
  int64_t digits = 0;
  for (; sees_digit(reader) && scale < MOST_FRACTION_DIGITS; scale++)
    digits = digits * 10 + (*reader->at++ - '0');
  reader->failed |= scale == 0;
  double fraction = (double)digits / decimal_power(scale);
  reader->failed |= fraction > 0.999;
  int64_t counted = (int64_t)((whole + fraction) * 1000 + (dialect->rounds_milliseconds ? 0.5 : 0));
  moment->time += counted;
  moment->finer = (counted - whole * SECOND) * (int64_t)decimal_power(scale) != digits * SECOND;
}

static int64_t read_zone(struct reader *reader) {
  int sign = take(reader, '+') ? 1 : take(reader, '-') ? -1 : 0;
  if (!sign) {
    take(reader, 'Z');
    return 0;
  }
  int hours = read_pair(reader, 0, 0, 14);
  return sign * (hours * HOUR + read_pair(reader, ':', 0, 59) * MINUTE);
}

/* YYYY-MM-DD[[ T]HH:MM[:SS[.F]][Z|+HH:MM|-HH:MM]] */
static bool read_iso(const struct value *text, const struct dialect *dialect,
                     struct moment *moment) {
  struct reader reader = {text->bytes, text->bytes + text->length, false};
  struct civil date = {.year = 100 * read_pair(&reader, 0, 10, 99)};
  date.year += read_pair(&reader, 0, 0, 99);
  date.month = read_pair(&reader, '-', 1, 12);
  date.day = read_pair(&reader, '-', 1, 31);
  if (reader.failed)
    return false;
  moment->time = time_of(date);
  if (date.day > 28 && civil_of(moment->time).day != date.day)
    return false;
  if (take(&reader, ' ') || take(&reader, 'T')) {
    moment->time += read_pair(&reader, 0, 0, 23) * HOUR;
    moment->time += read_pair(&reader, ':', 0, 59) * MINUTE;
    if (take(&reader, ':'))
      read_seconds(&reader, dialect, moment);
    moment->time -= read_zone(&reader);
  }
  return !reader.failed && reader.at == reader.end;
}

static bool read_number(double number, bool is_unix, struct moment *moment) {
  double julian = is_unix ? number * 1000 + (double)JULIAN_1970 : number * (double)DAY;
  if (!(julian > 0 && julian < (double)(JULIAN_1970 + END_OF_TIME)))
    return false;
  moment->time = (int64_t)(julian + 0.5) - JULIAN_1970;
  return true;
}

/* Modifiers */

struct modifier {
  enum {
    ADD_TIME,
    ADD_MONTHS,
    START_OF_DAY,
    START_OF_MONTH,
    START_OF_YEAR,
    TO_WEEKDAY
  } kind;
  int64_t amount;
};

struct date_call {
  const char *format;
  size_t most_bytes; /* of its result */
  int time_argument;
  bool is_unix;
  struct modifier *modifiers;
  int modifier_count;
};

static bool read_amount(const char *text, struct modifier *modifier) {
  static const struct {
    const char *name;
    struct modifier one;
  } units[] = {{" second", {ADD_TIME, SECOND}}, {" minute", {ADD_TIME, MINUTE}},
               {" hour", {ADD_TIME, HOUR}},     {" day", {ADD_TIME, DAY}},
               {" month", {ADD_MONTHS, 1}},     {" year", {ADD_MONTHS, 12}}};
  const char *digits = text + (*text == '+' || *text == '-');
  size_t count = strspn(digits, "0123456789");
  for (int i = 0; i < COUNT_OF(units) && count > 0 && count <= MOST_AMOUNT_DIGITS; i++) {
    size_t length = strlen(units[i].name);
    if (sqlite3_strnicmp(digits + count, units[i].name, (int)length) != 0)
      continue;
    const char *rest = digits + count + length;
    *modifier = units[i].one;
    modifier->amount *= strtol(text, NULL, 10);
    return !*rest || sqlite3_stricmp(rest, "s") == 0;
  }
  return false;
}

static bool read_modifier(const char *text, struct modifier *modifier) {
  if (sqlite3_stricmp(text, "start of day") == 0)
    modifier->kind = START_OF_DAY;
  else if (sqlite3_stricmp(text, "start of month") == 0)
    modifier->kind = START_OF_MONTH;
  else if (sqlite3_stricmp(text, "start of year") == 0)
    modifier->kind = START_OF_YEAR;
  else if (sqlite3_strglob("weekday [0-6]", text) == 0)
    *modifier = (struct modifier){TO_WEEKDAY, text[strlen(text) - 1] - '0'};
  else
    return read_amount(text, modifier);
  return true;
}

static bool add_months(int64_t amount, struct moment *moment) {
  struct civil date = civil_of(moment->time);
  int64_t months = date.year * 12 + date.month - 1 + amount;
  if (months < 12 * 1000 || months >= 12 * 10000)
    return false;
  moment->time += time_of((struct civil){(int)(months / 12), (int)(months % 12) + 1, date.day}) -
                  floor_to(moment->time, DAY);
  return true;
}

/* For months and weekdays SQLite takes the time apart, and may lose a millisecond in rejoining. */
static bool modify(struct modifier modifier, const struct dialect *dialect, struct moment *moment) {
  if (modifier.kind == ADD_TIME) {
    moment->time += modifier.amount;
    return true;
  }
  moment->blurred |= !dialect->rounds_milliseconds && moment->time % SECOND != 0;
  if (modifier.kind == ADD_MONTHS)
    return add_months(modifier.amount, moment);
  if (modifier.kind == TO_WEEKDAY) {
    moment->time += (modifier.amount - weekday_of(moment->time) + 7) % 7 * DAY;
    return true;
  }
  struct civil date = civil_of(moment->time);
  date.day = modifier.kind == START_OF_DAY ? date.day : 1;
  date.month = modifier.kind == START_OF_YEAR ? 1 : date.month;
  *moment = (struct moment){.time = time_of(date)};
  return true;
}

static bool is_common_format(const char *format) {
  for (const char *at = strchr(format, '%'); at; at = strchr(at + 2, '%'))
    if (!at[1] || !strchr("dfHjmMsSwWY%", at[1]))
      return false;
  return *format;
}

static const void *prepare(const struct call_site *site) {
  const char *name = site->expr->text;
  int count = site->expr->argument_count;
  struct date_call *call = ARENA_NEW(site->arena, struct date_call);
  call->time_argument = strcmp(name, "strftime") == 0;
  call->format = call->time_argument         ? site_string(site, 0)
                 : strcmp(name, "date") == 0 ? "%Y-%m-%d"
                 : strcmp(name, "time") == 0 ? "%H:%M:%S"
                                             : "%Y-%m-%d %H:%M:%S";
  if (!call->format || !is_common_format(call->format) || call->time_argument >= count)
    return NULL;
  call->most_bytes = strlen(call->format) * MOST_FIELD_BYTES / 2;
  call->modifiers = arena_array(site->arena, (size_t)count, sizeof *call->modifiers);
  for (int i = call->time_argument + 1; i < count; i++) {
    const char *text = site_string(site, i);
    if (text && i == call->time_argument + 1 && sqlite3_stricmp(text, "unixepoch") == 0)
      call->is_unix = true;
    else if (!text || !read_modifier(text, &call->modifiers[call->modifier_count++]))
      return NULL;
  }
  return call;
}

/* Returns an integer once it has set `*moment`, and else the call's result. */
static struct value find_moment(const struct native_call *call, struct moment *moment) {
  const struct date_call *date = call->prepared;
  const struct value *time = &call->in[date->time_argument];
  if (time->type == SQLITE_TEXT && time->length == 0)
    return value_null();
  bool known = value_is_number(time) ? read_number(number_as_real(time), date->is_unix, moment)
                                     : time->type == SQLITE_TEXT && !date->is_unix &&
                                           read_iso(time, call->dialect, moment);
  for (int i = 0; (known = known && is_in_calendar(moment->time)) && i < date->modifier_count; i++)
    known = modify(date->modifiers[i], call->dialect, moment);
  return known ? value_integer(0) : undecided();
}

/* Results */

static struct value julian_day(const struct native_call *call) {
  struct moment moment = {0};
  struct value found = find_moment(call, &moment);
  if (found.type != SQLITE_INTEGER)
    return found;
  return moment.blurred ? undecided() : value_real((double)(moment.time + JULIAN_1970) / DAY);
}

static int64_t unix_seconds(struct moment moment) {
  return (int64_t)((uint64_t)(moment.time - FIRST_TIME) / SECOND) + FIRST_TIME / SECOND;
}

static struct value unix_time(const struct native_call *call) {
  struct moment moment = {0};
  struct value found = find_moment(call, &moment);
  return found.type == SQLITE_INTEGER ? value_integer(unix_seconds(moment)) : found;
}

static inline unsigned char *put_digits(unsigned char *at, uint64_t number, int count) {
  for (int i = count; i-- > 0; number /= 10)
    at[i] = (unsigned char)('0' + number % 10);
  return at + count;
}

static unsigned char *put_integer(unsigned char *at, int64_t number) {
  int count = 1;
  for (int64_t left = number / 10; left != 0; left /= 10)
    count++;
  *at = '-';
  return put_digits(at + (number < 0), (uint64_t)llabs(number), count);
}

static int day_of_year(int64_t time, struct civil date) {
  return (int)((time - time_of((struct civil){date.year, 1, 1})) / DAY);
}

/* There must be room for MOST_FIELD_BYTES. */
static unsigned char *put_field(unsigned char *at, char letter, struct moment moment,
                                struct civil date) {
  uint32_t clock = (uint32_t)((uint64_t)(moment.time - FIRST_TIME) % DAY);
  switch (letter) {
  case 'Y':
    return put_digits(at, date.year, 4);
  case 'm':
    return put_digits(at, date.month, 2);
  case 'd':
    return put_digits(at, date.day, 2);
  case 'H':
    return put_digits(at, clock / HOUR, 2);
  case 'M':
    return put_digits(at, clock / MINUTE % 60, 2);
  case 'S':
    return put_digits(at, clock / SECOND % 60, 2);
  case 'f':
    at = put_digits(at, clock / SECOND % 60, 2);
    *at = '.';
    return put_digits(at + 1, clock % SECOND, 3);
  case 'j':
    return put_digits(at, day_of_year(moment.time, date) + 1, 3);
  case 'w':
    return put_digits(at, weekday_of(moment.time), 1);
  case 'W':
    return put_digits(at, (day_of_year(moment.time, date) + 7 - weekday_of(moment.time - DAY)) / 7,
                      2);
  case 's':
    return put_integer(at, unix_seconds(moment));
  default:
    *at = '%';
    return at + 1;
  }
}

static struct value formatted(const struct native_call *call) {
  const struct date_call *prepared = call->prepared;
  struct moment moment = {0};
  struct value found = find_moment(call, &moment);
  if (found.type != SQLITE_INTEGER)
    return found;
  unsigned char *start = buffer_extend(call->space, prepared->most_bytes), *end = start;
  if (!start)
    return undecided();
  struct civil date = civil_of(moment.time);
  for (const char *at = prepared->format; *at; at++) {
    if (*at != '%')
      *end++ = (unsigned char)*at;
    else if (*++at == 'f' && (moment.blurred || moment.finer))
      return undecided();
    else
      end = put_field(end, *at, moment, date);
  }
  call->space->length = (size_t)(end - start);
  return call_result(call);
}

static bool begins_with(const struct value *value, const char *word) {
  size_t length = strlen(word);
  return value_has_bytes(value) && value->length >= length &&
         sqlite3_strnicmp((const char *)value->bytes, word, (int)length) == 0;
}

/* As a time, "subsec" is now. */
bool date_reads_clock(const struct value *arguments, int count) {
  for (const struct value *value = arguments; value < arguments + count; value++) {
    bool is_digit = value_has_bytes(value) && value->length > 0 && value->bytes[0] <= '9';
    if (is_undecided(value) ||
        (!is_digit && (begins_with(value, "now") || begins_with(value, "subsec") ||
                       begins_with(value, "localtime") || begins_with(value, "utc"))))
      return true;
  }
  return false;
}

const struct native native_dates[] = {
    {"date", 1, INT32_MAX, formatted, prepare, TAKES_VALUES},
    {"datetime", 1, INT32_MAX, formatted, prepare, TAKES_VALUES},
    {"julianday", 1, INT32_MAX, julian_day, prepare, TAKES_VALUES},
    {"strftime", 1, INT32_MAX, formatted, prepare, TAKES_VALUES},
    {"time", 1, INT32_MAX, formatted, prepare, TAKES_VALUES},
    {"unixepoch", 1, INT32_MAX, unix_time, prepare, TAKES_VALUES},
    {0}};
