/* Running SQL and comparing what it gives. */
#include "support.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Check limits the length of a message, so long texts are cut. */
#define FAIL_AT(file, line, sql, format, ...)                                                      \
  ck_abort_msg("%s:%d: %.1000s\n" format, file, line, sql, __VA_ARGS__)

struct rows {
  sqlite3_str *text;
  bool any;
};

sqlite3 *open_database(const char *path) {
  sqlite3 *db = NULL;
  int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI;
  int status = sqlite3_open_v2(path, &db, flags, NULL);
  ck_assert_msg(status == SQLITE_OK, "opening %s: %s", path, sqlite3_errmsg(db));
  return db;
}

void close_database(sqlite3 *db) {
  int status = sqlite3_close(db);
  ck_assert_msg(status == SQLITE_OK, "closing: %s", sqlite3_errmsg(db));
}

static int append_row(void *context, int count, char **values, char **names) {
  (void)names;
  struct rows *rows = context;
  if (rows->any)
    sqlite3_str_appendall(rows->text, "\n");
  rows->any = true;
  for (int i = 0; i < count; i++)
    sqlite3_str_appendf(rows->text, "%s%s", i ? "|" : "", values[i] ? values[i] : "NULL");
  return 0;
}

char *query_text_at(const char *file, int line, sqlite3 *db, const char *sql) {
  struct rows rows = {.text = sqlite3_str_new(NULL)};
  if (sqlite3_exec(db, sql, append_row, &rows, NULL) != SQLITE_OK)
    FAIL_AT(file, line, sql, "failed: %s", sqlite3_errmsg(db));
  char *text = sqlite3_str_finish(rows.text);
  return text ? text : sqlite3_mprintf("");
}

int64_t query_integer_at(const char *file, int line, sqlite3 *db, const char *sql) {
  char *text = query_text_at(file, line, db, sql);
  char *end;
  int64_t value = strtoll(text, &end, 10);
  if (end == text || *end)
    FAIL_AT(file, line, sql, "gave \"%.1000s\", not one integer", text);
  sqlite3_free(text);
  return value;
}

void expect_rows_at(const char *file, int line, sqlite3 *db, const char *sql, const char *rows) {
  char *text = query_text_at(file, line, db, sql);
  if (strcmp(text, rows) != 0)
    FAIL_AT(file, line, sql, "gave\n%.1200s\ninstead of\n%.1200s", text, rows);
  sqlite3_free(text);
}

void expect_same_rows_at(const char *file, int line, sqlite3 *db, const char *sql,
                         const char *reference_sql) {
  char *rows = query_text_at(file, line, db, reference_sql);
  expect_rows_at(file, line, db, sql, rows);
  sqlite3_free(rows);
}

void expect_error_at(const char *file, int line, sqlite3 *db, const char *sql,
                     const char *message_part) {
  if (sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK)
    FAIL_AT(file, line, sql, "succeeded instead of failing with \"%s\"", message_part);
  if (!strstr(sqlite3_errmsg(db), message_part))
    FAIL_AT(file, line, sql, "failed with \"%s\" instead of \"%s\"", sqlite3_errmsg(db),
            message_part);
}
