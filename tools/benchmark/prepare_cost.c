/* Usage: prepare-cost DATABASE SETUP STATEMENT...
 *
 * Prints, for each statement, the nanoseconds that sqlite3_prepare_v3() and sieve_prepare() take to
 * prepare and finalize it. The two take turns, and each figure is the least of many short rounds.
 */
#include "base/counters.h"
#include "sieve.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  ROUNDS = 500,
  CALLS = 50
};

static void check(sqlite3 *db, int status) {
  if (status == SQLITE_OK)
    return;
  fprintf(stderr, "prepare-cost: %s\n", sqlite3_errmsg(db));
  exit(1);
}

static double time_round(sqlite3 *db, __typeof__(sieve_prepare) *prepare, const char *sql) {
  double start = clock_seconds();
  for (int i = 0; i < CALLS; i++) {
    sqlite3_stmt *statement;
    check(db, prepare(db, sql, -1, 0, &statement, NULL));
    sqlite3_finalize(statement);
  }
  return (clock_seconds() - start) * 1e9 / CALLS;
}

int main(int count, char **arguments) {
  if (count < 4)
    return 2;
  sqlite3 *db = NULL;
  sqlite3_auto_extension((void (*)(void))sqlite3_sieve_init);
  int status = sqlite3_open(arguments[1], &db);
  check(db, status);
  check(db, sqlite3_exec(db, arguments[2], NULL, NULL, NULL));
  for (int i = 3; i < count; i++) {
    double plain = INFINITY, through_sieve = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
      plain = fmin(plain, time_round(db, sqlite3_prepare_v3, arguments[i]));
      through_sieve = fmin(through_sieve, time_round(db, sieve_prepare, arguments[i]));
    }
    printf("%.0f %.0f\n", plain, through_sieve);
  }
  return sqlite3_close(db);
}
