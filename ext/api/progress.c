#include "api/progress.h"

#include "base/counters.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static const double FIRST_SECONDS = 1, REPEAT_SECONDS = 0.2;

struct progress {
  double due;
  bool terminal, shown;
};

static void erase(void *pointer) {
  const struct progress *progress = pointer;
  if (progress->shown)
    (void)fputs(ERASE_LINE, stderr);
}

struct progress *progress_create(struct arena *arena) {
  struct progress *progress = ARENA_NEW(arena, struct progress);
  progress->due = clock_seconds() + FIRST_SECONDS;
  progress->terminal = isatty(STDERR_FILENO);
  arena_defer(arena, erase, progress);
  return progress;
}

void progress_show(struct progress *progress, const char *activity, int64_t rows, double share) {
  if (!progress->terminal || clock_seconds() < progress->due)
    return;
  progress->due = clock_seconds() + REPEAT_SECONDS;
  progress->shown = true;
  char count[48] = "", percent[16] = "";
  if (rows >= 0)
    sqlite3_snprintf(sizeof count, count, " %,lld rows", (long long)rows);
  if (share >= 0)
    sqlite3_snprintf(sizeof percent, percent, " (%d%%)", (int)(share * 100));
  (void)fprintf(stderr, ERASE_LINE "sieve: %s%s%s", activity, count, percent);
}
