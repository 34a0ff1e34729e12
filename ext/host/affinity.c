#include "host/affinity.h"

#include <string.h>

static void apply_to_number(struct value *number, enum affinity affinity) {
  if (affinity == AFFINITY_REAL) {
    /* A table stores whole reals as integers, which loses the sign of -0.0. */
    *number =
        value_real(number->type == SQLITE_INTEGER ? (double)number->integer : number->real + 0.0);
  } else if (number->type == SQLITE_FLOAT && number->real > -0x1p63 && number->real < 0x1p63 &&
             (double)(int64_t)number->real == number->real) {
    *number = value_integer((int64_t)number->real);
  }
}

static int convert(sqlite3_value *source, int type, enum affinity affinity, struct value *value) {
  if (type == SQLITE_TEXT && affinity >= AFFINITY_NUMERIC)
    type = sqlite3_value_numeric_type(source);
  if (type != SQLITE_INTEGER && type != SQLITE_FLOAT)
    return value_from_sqlite(source, value);
  if (affinity == AFFINITY_TEXT) {
    const unsigned char *text = sqlite3_value_text(source);
    *value = value_text(text, (uint32_t)sqlite3_value_bytes(source));
    return text ? SQLITE_OK : SQLITE_NOMEM;
  }
  *value = type == SQLITE_INTEGER ? value_integer(sqlite3_value_int64(source))
                                  : value_real(sqlite3_value_double(source));
  if (affinity >= AFFINITY_NUMERIC)
    apply_to_number(value, affinity);
  return SQLITE_OK;
}

int affinity_from_sqlite(sqlite3_value *source, enum affinity affinity, struct value *value) {
  return convert(source, sqlite3_value_type(source), affinity, value);
}

/* A load spends much of its time here, and most of its values are integers that stay so. */
int affinity_row_from_sqlite(sqlite3_value **sources, const struct column_type *columns, int count,
                             struct value *row) {
  for (int i = 0; i < count; i++) {
    int type = sqlite3_value_type(sources[i]);
    enum affinity affinity = columns[i].affinity;
    if (type == SQLITE_INTEGER && affinity != AFFINITY_TEXT && affinity != AFFINITY_REAL)
      row[i] = value_integer(sqlite3_value_int64(sources[i]));
    else if (convert(sources[i], type, affinity, &row[i]) != SQLITE_OK)
      return SQLITE_NOMEM;
  }
  return SQLITE_OK;
}

static bool is_digit(unsigned char byte) {
  return byte >= '0' && byte <= '9';
}

static bool is_space(unsigned char byte) {
  return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* Reads text that is nothing but an integer of up to 15 digits, which a real also holds. */
static bool read_plain_integer(struct value *text) {
  uint32_t start = text->length > 0 && text->bytes[0] == '-';
  if (text->length == start || text->length - start > 15)
    return false;
  int64_t integer = 0;
  for (uint32_t i = start; i < text->length; i++) {
    if (!is_digit(text->bytes[i]))
      return false;
    integer = integer * 10 + (text->bytes[i] - '0');
  }
  *text = value_integer(start ? -integer : integer);
  return true;
}

bool affinity_apply_alone(struct value *value, enum affinity affinity) {
  if (affinity < AFFINITY_NUMERIC)
    return affinity != AFFINITY_TEXT || !value_is_number(value);
  if (value->type == SQLITE_TEXT && !read_plain_integer(value))
    return !text_may_be_number(value);
  if (value_is_number(value))
    apply_to_number(value, affinity);
  return true;
}

/* This converts the column's own value: newer versions of SQLite crash on a copy, which belongs to
 * no connection. Text that is no number keeps its bytes. */
static int convert_echo(struct converter *converter, struct value *value, enum affinity affinity) {
  struct value result;
  if (affinity_from_sqlite(sqlite3_column_value(converter->echo, 0), affinity, &result) !=
      SQLITE_OK)
    return SQLITE_NOMEM;
  if (value_is_number(&result)) {
    *value = result;
  } else if (value_is_number(value)) {
    sqlite3_snprintf(sizeof converter->text, converter->text, "%s", result.bytes);
    *value = value_text(converter->text, (uint32_t)strlen(converter->text));
  }
  return SQLITE_OK;
}

int converter_apply(struct converter *converter, struct value *value, enum affinity affinity,
                    struct error *error) {
  if (affinity_apply_alone(value, affinity))
    return SQLITE_OK;
  int status = SQLITE_OK;
  if (!converter->echo)
    status = sqlite3_prepare_v2(converter->connection->db, "SELECT ?", -1, &converter->echo, NULL);
  if (status == SQLITE_OK)
    status = value_bind(converter->echo, 1, value);
  if (status == SQLITE_OK && (status = sqlite3_step(converter->echo)) == SQLITE_ROW)
    status = convert_echo(converter, value, affinity);
  if (status != SQLITE_OK)
    connection_error(converter->connection, status, error);
  sqlite3_reset(converter->echo);
  return status;
}

void converter_close(struct converter *converter) {
  sqlite3_finalize(converter->echo);
  converter->echo = NULL;
}

/* A sign is what tells 1e-5 from a date: it may only come first or after an exponent's mark. Some
 * versions stop reading at a NUL. */
bool text_may_be_number(const struct value *value) {
  bool has_digit = false;
  for (uint32_t i = 0; value->type == SQLITE_TEXT && i < value->length && value->bytes[i]; i++) {
    unsigned char byte = value->bytes[i];
    bool is_sign = byte == '-' || byte == '+';
    if (is_sign && i > 0 && is_digit(value->bytes[i - 1]))
      return false;
    if (!is_sign && !is_digit(byte) && !is_space(byte) && byte != '.' && (byte | 32) != 'e')
      return false;
    has_digit |= is_digit(byte);
  }
  return has_digit;
}
