/* The CSV reader, through sieve_import(). The first byte chooses the options, and the rest is the
 * file. Cutting it into the smallest blocks must change neither the table nor the verdict. */
#include "base/error.h"
#include "fuzz.h"

#include <sqlite3.h>
#include <string.h>

static const char *const option_sets[] = {
    "{}",
    "{\"header\": false}",
    "{\"header\": true, \"skip\": 1, \"skip_last\": 1}",
    "{\"separator\": \";\", \"decimal\": \",\", \"thousands\": \".\", \"null\": [\"NA\", \"-\"]}",
    "{\"trim\": true, \"quote\": \"'\"}",
    "{\"trim\": false, \"quote\": \"\", \"separator\": \"\\t\"}",
    "{\"encoding\": \"UTF-16\"}",
    "{\"header\": false, \"types\": {\"c0\": \"INTEGER\", \"c1\": \"NUMERIC\"}}"};

static sqlite3_stmt *prepare(sqlite3 *db, const char *sql) {
  sqlite3_stmt *statement = NULL;
  fuzz_require(sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK);
  return statement;
}

/* The count of rows, or -1 if the file is refused. */
static int import(sqlite3 *db, const char *options, int chunk_bytes) {
  sqlite3_stmt *call =
      prepare(db, "SELECT sieve_import('t', 'fuzz.csv', json_set(?1, '$.chunk_bytes', ?2))");
  sqlite3_bind_text(call, 1, options, -1, SQLITE_STATIC);
  sqlite3_bind_int(call, 2, chunk_bytes);
  int status = sqlite3_step(call);
  int rows = status == SQLITE_ROW ? sqlite3_column_int(call, 0) : -1;
  sqlite3_finalize(call);
  fuzz_require(status == SQLITE_ROW || status == SQLITE_ERROR || status == SQLITE_TOOBIG);
  fuzz_require(sqlite3_get_autocommit(db));
  fuzz_require((sqlite3_exec(db, "SELECT 1 FROM t LIMIT 0", NULL, NULL, NULL) == SQLITE_OK) ==
               (rows >= 0));
  return rows;
}

static void require_same_row(sqlite3_stmt *a, sqlite3_stmt *b) {
  for (int i = 0; i < sqlite3_column_count(a); i++) {
    fuzz_require(sqlite3_column_type(a, i) == sqlite3_column_type(b, i));
    int length = sqlite3_column_bytes(a, i);
    fuzz_require(length == sqlite3_column_bytes(b, i));
    fuzz_require(length == 0 ||
                 !memcmp(sqlite3_column_text(a, i), sqlite3_column_text(b, i), length));
  }
}

static void require_same_tables(sqlite3 *whole, sqlite3 *cut, int rows) {
  sqlite3_stmt *a = prepare(whole, "SELECT * FROM t"), *b = prepare(cut, "SELECT * FROM t");
  for (int row = 0; row < rows; row++) {
    fuzz_require(sqlite3_step(a) == SQLITE_ROW && sqlite3_step(b) == SQLITE_ROW);
    require_same_row(a, b);
  }
  fuzz_require(sqlite3_step(a) == SQLITE_DONE && sqlite3_step(b) == SQLITE_DONE);
  sqlite3_finalize(a);
  sqlite3_finalize(b);
}

static void run(const uint8_t *bytes, size_t length) {
  if (length == 0)
    return;
  const char *options = option_sets[bytes[0] % COUNT_OF(option_sets)];
  fuzz_file("fuzz.csv", bytes + 1, length - 1);
  sqlite3 *whole = NULL, *cut = NULL;
  fuzz_require(sqlite3_open(":memory:", &whole) == SQLITE_OK);
  fuzz_require(sqlite3_open(":memory:", &cut) == SQLITE_OK);
  int rows = import(whole, options, 1 << 30);
  fuzz_require(import(cut, options, 1 + bytes[0] / COUNT_OF(option_sets) * 16) == rows);
  if (rows >= 0)
    require_same_tables(whole, cut, rows);
  fuzz_require(sqlite3_close(whole) == SQLITE_OK && sqlite3_close(cut) == SQLITE_OK);
}

#define SEED(text) fuzz_seed(text, sizeof(text) - 1)

static void seed(void) {
  SEED("\0\ufeffid,city,price\r\n1,\"a \"\"b\"\"\nc\",1.5e3\r\n\r\n007,,inf\r\n");
  SEED("\0Title\n\n;a;b;\n;1,5;1.234,5;\n;;;\n;\u22122;(3);\nTotal;1;2\n");
  SEED("\0sep=|\n# note\nn| 2019| 2020\nx| 9007199254740993| \"y\" \n");
  SEED("\1\"1\",\"\"\n\"+4930123456\",\"1,234\"\n");
  SEED("\2title\na\n1\n\"\"\n  \nend");
  SEED("\3a;b\nNA;1.000,25\n-;99999999999999999999\n");
  SEED("\4a , b\n 'x,''y' , 2\n");
  SEED("\5a\tb\n\"x\" y\t.5\n");
  SEED("\6\xff\xfe"
       "a\0,\0b\0\n\0\xe9\0,\0\x31\0\n\0");
  SEED("\0071,2024-01-01\n5-,2.0\n");
}

FUZZ_TARGET(csv, run, seed)
