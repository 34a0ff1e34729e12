/* Generates the tables of the Star Schema Benchmark, with the columns of sql/ssb/schema.sql.
 *
 * A table is a run of units: a row of a dimension, or an order with its one to seven lines. A
 * unit's random numbers depend only on its table and its number, so any threads may generate any
 * ranges, and leave out any columns, and the rows are the same. */
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define EXPORTED __attribute__((visibility("default")))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof(array)[0]))
#define PICK(writer, words) (words)[uniform(writer, 0, COUNT_OF(words) - 1)]

enum {
  TEXT_BYTES = 32,   /* the room for each text value */
  DAYS = 2557,       /* 1992 to 1998 */
  ORDER_DAYS = 2406, /* the last order is 151 days before the end */
  MOST_LINES = 7,
  FIRST_DAY = 8035, /* 1992-01-01, in days since 1970 */
  DAY_SECONDS = 86400
};

/* Arrow's buffers. `values` is NULL to leave the column out. */
struct column {
  void *values; /* int64_t values, or int32_t offsets into `text` */
  char *text;
};

EXPORTED int64_t ssb_units(const char *table, double scale);
EXPORTED int64_t ssb_generate(const char *table, double scale, int64_t first, int64_t end,
                              struct column *columns);

struct writer {
  struct column *columns, *next;
  int64_t rows;
  uint64_t random;
  int64_t customers, parts, suppliers;
  int32_t date_keys[DAYS];
};

static const char *const regions[] = {"AFRICA", "AMERICA", "ASIA", "EUROPE", "MIDDLE EAST"};

static const struct {
  const char *name;
  int region;
} nations[] = {
    {"ALGERIA", 0},       {"ARGENTINA", 1}, {"BRAZIL", 1}, {"CANADA", 1},
    {"EGYPT", 4},         {"ETHIOPIA", 0},  {"FRANCE", 3}, {"GERMANY", 3},
    {"INDIA", 2},         {"INDONESIA", 2}, {"IRAN", 4},   {"IRAQ", 4},
    {"JAPAN", 2},         {"JORDAN", 4},    {"KENYA", 0},  {"MOROCCO", 0},
    {"MOZAMBIQUE", 0},    {"PERU", 1},      {"CHINA", 2},  {"ROMANIA", 3},
    {"SAUDI ARABIA", 4},  {"VIETNAM", 2},   {"RUSSIA", 3}, {"UNITED KINGDOM", 3},
    {"UNITED STATES", 1},
};

static const char *const colors[] = {
    "almond",   "antique",   "aquamarine", "azure",      "beige",     "bisque",    "black",
    "blanched", "blue",      "blush",      "brown",      "burlywood", "burnished", "chartreuse",
    "chiffon",  "chocolate", "coral",      "cornflower", "cornsilk",  "cream",     "cyan",
    "dark",     "deep",      "dim",        "dodger",     "drab",      "firebrick", "floral",
    "forest",   "frosted",   "gainsboro",  "ghost",      "goldenrod", "green",     "grey",
    "honeydew", "hot",       "indian",     "ivory",      "khaki",     "lace",      "lavender",
    "lawn",     "lemon",     "light",      "lime",       "linen",     "magenta",   "maroon",
    "medium",   "metallic",  "midnight",   "mint",       "misty",     "moccasin",  "navajo",
    "navy",     "olive",     "orange",     "orchid",     "pale",      "papaya",    "peach",
    "peru",     "pink",      "plum",       "powder",     "puff",      "purple",    "red",
    "rose",     "rosy",      "royal",      "saddle",     "salmon",    "sandy",     "seashell",
    "sienna",   "sky",       "slate",      "smoke",      "snow",      "spring",    "steel",
    "tan",      "thistle",   "tomato",     "turquoise",  "violet",    "wheat",     "white",
    "yellow"};

/* The output function of SplitMix64. */
static uint64_t mix(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

static int64_t uniform(struct writer *writer, int64_t least, int64_t most) {
  writer->random += 0x9e3779b97f4a7c15;
  return least + (int64_t)((unsigned __int128)mix(writer->random) * (most - least + 1) >> 64);
}

static void put_integer(struct writer *writer, int64_t value) {
  int64_t *values = writer->next++->values;
  if (values)
    values[writer->rows] = value;
}

static void put_text(struct writer *writer, const char *text) {
  struct column *column = writer->next++;
  int32_t *offsets = column->values;
  if (!offsets)
    return;
  if (writer->rows == 0)
    offsets[0] = 0;
  size_t length = strlen(text);
  memcpy(column->text + offsets[writer->rows], text, length + 1);
  offsets[writer->rows + 1] = offsets[writer->rows] + (int32_t)length;
}

__attribute__((format(printf, 2, 3))) static void put_format(struct writer *writer,
                                                             const char *format, ...) {
  char text[TEXT_BYTES];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  put_text(writer, text);
}

static void end_row(struct writer *writer) {
  writer->next = writer->columns;
  writer->rows++;
}

static struct tm calendar(int64_t day) {
  time_t seconds = (FIRST_DAY + day) * DAY_SECONDS;
  struct tm date;
  gmtime_r(&seconds, &date);
  date.tm_year += 1900;
  return date;
}

static void write_date(struct writer *writer, int64_t day) {
  static const char *const weekdays[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                         "Thursday", "Friday", "Saturday"};
  static const struct {
    const char *name, *season;
    int holiday;
  } months[] = {
      {"January", "Winter", 1}, {"February", "Winter", 20},    {"March", "Winter", 0},
      {"April", "Spring", 20},  {"May", "Summer", 20},         {"June", "Summer", 0},
      {"July", "Summer", 20},   {"August", "Summer", 20},      {"September", "Fall", 20},
      {"October", "Fall", 20},  {"November", "Christmas", 20}, {"December", "Christmas", 24},
  };
  struct tm date = calendar(day);
  const char *month = months[date.tm_mon].name;
  put_integer(writer, writer->date_keys[day]);
  put_format(writer, "%s %d, %d", month, date.tm_mday, date.tm_year);
  put_text(writer, weekdays[date.tm_wday]);
  put_text(writer, month);
  put_integer(writer, date.tm_year);
  put_integer(writer, writer->date_keys[day] / 100);
  put_format(writer, "%.3s%d", month, date.tm_year);
  put_integer(writer, date.tm_wday + 1);
  put_integer(writer, date.tm_mday);
  put_integer(writer, date.tm_yday + 1);
  put_integer(writer, date.tm_mon + 1);
  put_integer(writer, (date.tm_yday + 1) / 7 + 1);
  put_text(writer, months[date.tm_mon].season);
  put_integer(writer, date.tm_wday == 6);
  put_integer(writer, calendar(day + 1).tm_mday == 1);
  put_integer(writer, date.tm_mday == months[date.tm_mon].holiday);
  put_integer(writer, date.tm_wday >= 1 && date.tm_wday <= 5);
  end_row(writer);
}

/* The columns that suppliers and customers share. */
static void put_company(struct writer *writer, const char *kind, int64_t key) {
  static const char letters[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ ,";
  char address[TEXT_BYTES] = "";
  for (int64_t i = uniform(writer, 6, 24); i > 0; i--)
    address[i - 1] = letters[uniform(writer, 0, sizeof letters - 2)];
  int nation = (int)uniform(writer, 0, COUNT_OF(nations) - 1);
  int city = (int)uniform(writer, 0, 9);
  int area = (int)uniform(writer, 100, 999);
  int exchange = (int)uniform(writer, 100, 999);
  int line = (int)uniform(writer, 1000, 9999);
  put_integer(writer, key);
  put_format(writer, "%s#%09lld", kind, (long long)key);
  put_text(writer, address);
  put_format(writer, "%-9.9s%d", nations[nation].name, city);
  put_text(writer, nations[nation].name);
  put_text(writer, regions[nations[nation].region]);
  put_format(writer, "%d-%d-%d-%d", 10 + nation, area, exchange, line);
}

static void write_supplier(struct writer *writer, int64_t unit) {
  put_company(writer, "Supplier", unit + 1);
  end_row(writer);
}

static void write_customer(struct writer *writer, int64_t unit) {
  static const char *const segments[] = {"AUTOMOBILE", "BUILDING", "FURNITURE", "HOUSEHOLD",
                                         "MACHINERY"};
  put_company(writer, "Customer", unit + 1);
  put_text(writer, PICK(writer, segments));
  end_row(writer);
}

static void write_part(struct writer *writer, int64_t unit) {
  static const char *const grades[] = {"STANDARD", "SMALL", "MEDIUM", "LARGE", "ECONOMY", "PROMO"};
  static const char *const finishes[] = {"ANODIZED", "BURNISHED", "PLATED", "POLISHED", "BRUSHED"};
  static const char *const metals[] = {"TIN", "NICKEL", "BRASS", "STEEL", "COPPER"};
  static const char *const sizes[] = {"SM", "LG", "MED", "JUMBO", "WRAP"};
  static const char *const packs[] = {"CASE", "BOX", "BAG", "JAR", "PKG", "PACK", "CAN", "DRUM"};
  /* One draw a statement, because C leaves the order of a call's arguments open. */
  const char *name = PICK(writer, colors);
  const char *grade = PICK(writer, grades);
  const char *finish = PICK(writer, finishes);
  const char *size = PICK(writer, sizes);
  int maker = (int)uniform(writer, 1, 5);
  int category = (int)uniform(writer, 1, 5);
  put_integer(writer, unit + 1);
  put_format(writer, "%s %s", name, PICK(writer, colors));
  put_format(writer, "MFGR#%d", maker);
  put_format(writer, "MFGR#%d%d", maker, category);
  put_format(writer, "MFGR#%d%d%d", maker, category, (int)uniform(writer, 1, 40));
  put_text(writer, PICK(writer, colors));
  put_format(writer, "%s %s %s", grade, finish, PICK(writer, metals));
  put_integer(writer, uniform(writer, 1, 50));
  put_format(writer, "%s %s", size, PICK(writer, packs));
  end_row(writer);
}

struct line {
  int64_t part, quantity, discount, tax, unit_price, revenue;
};

static struct line draw_line(struct writer *writer) {
  struct line line;
  line.part = uniform(writer, 1, writer->parts);
  line.quantity = uniform(writer, 1, 50);
  line.discount = uniform(writer, 0, 10);
  line.tax = uniform(writer, 0, 8);
  line.unit_price = 90000 + line.part / 10 % 20001 + 100 * (line.part % 1000);
  line.revenue = line.unit_price * line.quantity * (100 - line.discount) / 100;
  return line;
}

static void write_order(struct writer *writer, int64_t unit) {
  static const char *const priorities[] = {"1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECIFIED",
                                           "5-LOW"};
  static const char *const modes[] = {"REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB"};
  int64_t key = (unit + 1) / 8 * 32 + (unit + 1) % 8; /* 8 keys of each 32 are used */
  int64_t buyer = uniform(writer, 0, writer->customers - writer->customers / 3 - 1);
  int64_t customer = buyer + buyer / 2 + 1; /* every third customer orders nothing */
  int64_t day = uniform(writer, 0, ORDER_DAYS - 1);
  const char *priority = PICK(writer, priorities);
  int count = (int)uniform(writer, 1, MOST_LINES);
  struct line lines[MOST_LINES];
  int64_t total = 0;
  for (int i = 0; i < count; i++) {
    lines[i] = draw_line(writer);
    total += lines[i].revenue * (100 + lines[i].tax) / 100;
  }
  for (int i = 0; i < count; i++) {
    put_integer(writer, key);
    put_integer(writer, i + 1);
    put_integer(writer, customer);
    put_integer(writer, lines[i].part);
    put_integer(writer, uniform(writer, 1, writer->suppliers));
    put_integer(writer, writer->date_keys[day]);
    put_text(writer, priority);
    put_text(writer, "0");
    put_integer(writer, lines[i].quantity);
    put_integer(writer, lines[i].unit_price * lines[i].quantity);
    put_integer(writer, total);
    put_integer(writer, lines[i].discount);
    put_integer(writer, lines[i].revenue);
    put_integer(writer, lines[i].unit_price * 6 / 10);
    put_integer(writer, lines[i].tax);
    put_integer(writer, writer->date_keys[day + uniform(writer, 30, 90)]);
    put_text(writer, PICK(writer, modes));
    end_row(writer);
  }
}

static const struct table {
  const char *name;
  void (*write)(struct writer *writer, int64_t unit);
  double units; /* at scale 1 */
} tables[] = {
    {"date", write_date, DAYS},          {"supplier", write_supplier, 2000},
    {"customer", write_customer, 30000}, {"part", write_part, 200000},
    {"lineorder", write_order, 1500000},
};

static const struct table *find_table(const char *name) {
  for (int i = 0; i < COUNT_OF(tables); i++)
    if (strcmp(tables[i].name, name) == 0)
      return &tables[i];
  return NULL;
}

/* How many units the table has, or 0 if there is no such table. */
int64_t ssb_units(const char *table, double scale) {
  const struct table *found = find_table(table);
  if (!found)
    return 0;
  if (found->write == write_date)
    scale = 1;
  else if (found->write == write_part && scale > 1)
    scale = floor(1 + log2(scale));
  return llround(fmax(1, found->units * scale));
}

/* Writes units [first, end) and returns the number of rows. For each row that there may be, a
 * column needs room for a value, or for an offset and TEXT_BYTES; and for one offset more. */
int64_t ssb_generate(const char *table, double scale, int64_t first, int64_t end,
                     struct column *columns) {
  const struct table *found = find_table(table);
  struct writer writer = {.columns = columns,
                          .next = columns,
                          .customers = ssb_units("customer", scale),
                          .parts = ssb_units("part", scale),
                          .suppliers = ssb_units("supplier", scale)};
  for (int day = 0; day < DAYS; day++) {
    struct tm date = calendar(day);
    writer.date_keys[day] = date.tm_year * 10000 + (date.tm_mon + 1) * 100 + date.tm_mday;
  }
  for (int64_t unit = first; found && unit < end; unit++) {
    writer.random = mix((uint64_t)unit * COUNT_OF(tables) + (uint64_t)(found - tables));
    found->write(&writer, unit);
  }
  return writer.rows;
}
