#include "host/bloom_filters.h"

#define FIRST_SOUND_VERSION 3042000
#define BLOOM_FILTER_OPTIMIZATION 0x00080000U /* SQLITE_BloomFilter, which sqlite3.h lacks */

static void disable_optimizations(sqlite3 *db, unsigned mask) {
  if (sqlite3_libversion_number() < FIRST_SOUND_VERSION)
    sqlite3_test_control(SQLITE_TESTCTRL_OPTIMIZATIONS, db, mask);
}

void bloom_filters_suspend(sqlite3 *db) {
  disable_optimizations(db, BLOOM_FILTER_OPTIMIZATION);
}

void bloom_filters_resume(sqlite3 *db) {
  disable_optimizations(db, 0);
}
