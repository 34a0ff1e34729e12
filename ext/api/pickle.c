/* sieve_pickle_rows(sql), by which the Python package takes a cursor's rows many at a time.
 *
 * Python's sqlite3 gives up its interpreter's lock and takes SQLite's for every value. This steps
 * the cursor's statement, and writes the rows as a list of tuples in pickle's protocol 4. Python
 * cannot name a statement, so the first call finds it by its text and marks it. The cursor then
 * fetches one row, and the mark is dropped unless that has moved the statement. */
#include "host/values.h"
#include "io/text.h"
#include "register.h"
#include "rewrite/columns.h"
#include "sieve.h"

#include <endian.h>
#include <stdlib.h>

enum {
  BATCH_BYTES = 256 << 10,
  RUN_ROWS = 64,
  MEMO_BITS = 10
};

/* Opcodes of Python's pickletools. */
#define BEGIN_LIST "\x80\x04]("
#define END_LIST "e."
#define MARK '('
#define TUPLE 't'
#define NONE 'N'
#define BININT 'J'
#define LONG1_OF_8 "\x8a\x08"
#define BINFLOAT 'G'
#define BINUNICODE 'X'
#define BINBYTES 'B'
#define LONG_BINPUT 'r'
#define LONG_BINGET 'j'

static _Thread_local struct sieve_cursor_mark *offered;

void sieve_pickle_offer(struct sieve_cursor_mark *mark) {
  offered = mark;
}

static struct sieve_cursor_mark mark_of(sqlite3_stmt *statement) {
  return (struct sieve_cursor_mark){
      statement, sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_RUN, false),
      sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_VM_STEP, false)};
}

/* The only query that stands at a row and has this text, less what follows its end; or NULL. */
static sqlite3_stmt *find_statement(sqlite3 *db, const char *sql) {
  sqlite3_stmt *found = NULL;
  for (sqlite3_stmt *each = NULL; (each = sqlite3_next_stmt(db, each));) {
    const char *own = sqlite3_sql(each);
    if (!sqlite3_stmt_busy(each) || !own || strncmp(own, sql, strlen(own)) != 0)
      continue;
    if (found || !sqlite3_stmt_readonly(each))
      return NULL;
    found = each;
  }
  return found;
}

static void put_number(struct buffer *out, const struct value *value) {
  uint64_t bits = htole64((uint64_t)value->integer);
  bool is_short = value->type == SQLITE_INTEGER && value->integer == (int32_t)value->integer;
  if (value->type == SQLITE_FLOAT) {
    buffer_append_byte(out, BINFLOAT);
    bits = __builtin_bswap64(bits);
  } else if (is_short) {
    buffer_append_byte(out, BININT);
  } else {
    buffer_append_text(out, LONG1_OF_8);
  }
  buffer_append(out, &bits, is_short ? sizeof(uint32_t) : sizeof bits);
}

/* False for text that Python cannot decode. */
static bool put_value(struct buffer *out, const struct value *value) {
  if (value->type == SQLITE_NULL) {
    buffer_append_byte(out, NONE);
  } else if (value_is_number(value)) {
    put_number(out, value);
  } else {
    buffer_append_byte(out, value->type == SQLITE_TEXT ? BINUNICODE : BINBYTES);
    buffer_append(out, &(uint32_t){htole32(value->length)}, sizeof(uint32_t));
    buffer_append(out, value->bytes, value->length);
  }
  return value->type != SQLITE_TEXT || text_is_utf8(value->bytes, value->length);
}

static int put_row(struct buffer *out, sqlite3_stmt *statement, int columns, struct error *error) {
  buffer_append_byte(out, MARK);
  for (int i = 0; i < columns; i++) {
    struct value value;
    if (value_from_column(statement, i, &value) != SQLITE_OK)
      return error_no_memory(error);
    if (!put_value(out, &value))
      return error_set(error, SQLITE_ERROR, "Could not decode to UTF-8 column '%s'",
                       sqlite3_column_name(statement, i));
  }
  buffer_append_byte(out, TUPLE);
  return SQLITE_OK;
}

/* The texts of a dictionary that Python has made already, by their places in its memo. */
struct memo {
  struct known_text {
    const unsigned char *bytes;
    uint32_t length;
  } texts[1 << MEMO_BITS];
};

static void put_place(struct buffer *out, unsigned char opcode, uint32_t place) {
  buffer_append(out, (unsigned char[]){opcode, place & 0xFF, place >> 8, 0, 0}, 1 + sizeof place);
}

/* Its bytes must stay where they are. */
static bool put_lasting_value(struct buffer *out, struct memo *memo, const struct value *value) {
  if (value->type != SQLITE_TEXT)
    return put_value(out, value);
  uint32_t place = (uint32_t)((uintptr_t)value->bytes * 0x9E3779B97F4A7C15U >> (64 - MEMO_BITS));
  struct known_text *known = &memo->texts[place];
  bool is_known =
      value->length > 0 && known->length == value->length && known->bytes == value->bytes;
  if (!is_known && !put_value(out, value))
    return false;
  *known = (struct known_text){value->bytes, value->length};
  put_place(out, is_known ? LONG_BINGET : LONG_BINPUT, place);
  return true;
}

/* `values` has RUN_ROWS for each column. Returns how many rows it has written. */
static int put_run(struct buffer *out, struct memo *memo, const struct value *values, int columns,
                   int rows) {
  for (int row = 0; row < rows; row++) {
    size_t start = out->length;
    bool is_sound = start < BATCH_BYTES;
    buffer_append_byte(out, MARK);
    for (size_t i = 0; i < (size_t)columns && is_sound; i++)
      is_sound = put_lasting_value(out, memo, &values[i * RUN_ROWS + (size_t)row]);
    buffer_append_byte(out, TUPLE);
    if (!is_sound) {
      out->length = start;
      return row;
    }
  }
  return rows;
}

/* Whatever is amiss is left for put_row() to meet. */
static int64_t put_sheet(void *out, const struct sheet *sheet, int64_t first) {
  struct value *values = malloc((size_t)sheet->field_count * RUN_ROWS * sizeof *values);
  struct memo memo = {0};
  int64_t row = first;
  for (int taken = RUN_ROWS; values && taken == RUN_ROWS; row += taken) {
    int rows = sheet->rows - row < RUN_ROWS ? (int)(sheet->rows - row) : RUN_ROWS;
    for (size_t i = 0; i < (size_t)sheet->field_count; i++)
      field_values(&sheet->fields[i], row, rows, values + i * RUN_ROWS);
    taken = put_run(out, &memo, values, sheet->field_count, rows);
  }
  free(values);
  return row - first;
}

/* From the row at which the statement stands. */
static int put_rows(struct connection *connection, struct buffer *out, sqlite3_stmt *statement,
                    struct error *error) {
  const struct row_reader reader = {statement, put_sheet, out};
  int columns = sqlite3_column_count(statement), step = SQLITE_ROW;
  buffer_append_text(out, BEGIN_LIST);
  for (; step == SQLITE_ROW && out->length < BATCH_BYTES && !out->failed;
       step = columns_read_and_step(connection, &reader))
    if (put_row(out, statement, columns, error) != SQLITE_OK)
      return error->code;
  buffer_append_text(out, END_LIST);
  if (step != SQLITE_ROW && step != SQLITE_DONE)
    return connection_error(connection, step, error);
  return out->failed ? error_no_memory(error) : SQLITE_OK;
}

static bool is_still_running(sqlite3 *db, const struct sieve_cursor_mark *mark) {
  for (sqlite3_stmt *each = NULL; (each = sqlite3_next_stmt(db, each));)
    if (each == mark->statement)
      return sqlite3_stmt_busy(each) && mark_of(each).run == mark->run;
  return false;
}

static void give_rows(sqlite3_context *context, sqlite3_stmt *statement) {
  struct buffer out = {0};
  struct error error;
  int status = put_rows(sqlite3_user_data(context), &out, statement, &error);
  if (status == SQLITE_OK)
    sqlite3_result_blob64(context, out.bytes, out.length, SQLITE_TRANSIENT);
  else
    error_to_context(&error, context);
  buffer_free(&out);
}

/* Gives NULL once the marked run of the statement has ended. */
static void pickle_rows(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  sqlite3 *db = sqlite3_context_db_handle(context);
  struct sieve_cursor_mark *mark = offered;
  offered = NULL;
  if (!mark) {
    sqlite3_result_error(context, "sieve_pickle_rows() is for the Python package's own use", -1);
    return;
  }
  if (!mark->statement) {
    const char *sql = (const char *)sqlite3_value_text(arguments[0]);
    sqlite3_stmt *statement = sql ? find_statement(db, sql) : NULL;
    *mark = statement ? mark_of(statement) : *mark;
  } else if (is_still_running(db, mark)) {
    if (mark_of(mark->statement).steps == mark->steps)
      mark->statement = NULL;
    else
      give_rows(context, mark->statement);
  }
}

int pickle_register(struct connection *connection) {
  return connection_add_function(connection, "sieve_pickle_rows", 1, SQLITE_DIRECTONLY,
                                 pickle_rows);
}
