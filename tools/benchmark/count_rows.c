/* Usage: count-rows DATABASE
 *
 * Runs each line of the input through sieve_prepare(), reads each value's type, and
 * prints "N rows". */
#include "sieve.h"

#include <stdio.h>
#include <stdlib.h>

static int count_rows(sqlite3 *db, const char *sql) {
  sqlite3_stmt *statement;
  int status = sieve_prepare(db, sql, -1, 0, &statement, NULL);
  long rows = 0;
  for (; status == SQLITE_OK && sqlite3_step(statement) == SQLITE_ROW; rows++)
    for (int i = 0; i < sqlite3_column_count(statement); i++)
      sqlite3_column_type(statement, i);
  if (status == SQLITE_OK && (status = sqlite3_finalize(statement)) == SQLITE_OK)
    printf("%ld rows\n", rows);
  fflush(stdout);
  return status;
}

int main(int count, char **arguments) {
  if (count != 2)
    return 2;
  sqlite3 *db = NULL;
  sqlite3_auto_extension((void (*)(void))sqlite3_sieve_init);
  int status = sqlite3_open(arguments[1], &db);
  char *line = NULL;
  for (size_t room = 0; status == SQLITE_OK && getline(&line, &room, stdin) > 0;)
    status = count_rows(db, line);
  if (status != SQLITE_OK)
    fprintf(stderr, "count-rows: %s\n", sqlite3_errmsg(db));
  free(line);
  sqlite3_close(db);
  return status != SQLITE_OK;
}
