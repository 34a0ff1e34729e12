#include "host/unsound_plans.h"

#define FIRST_SOUND_VERSION 3042000

/* SQLITE_SeekScan and SQLITE_BloomFilter, which sqlite3.h lacks. */
#define SEEK_SCANS 0x00020000U
#define BLOOM_FILTERS 0x00080000U

static void disable_optimizations(sqlite3 *db, unsigned mask) {
  if (sqlite3_libversion_number() < FIRST_SOUND_VERSION)
    sqlite3_test_control(SQLITE_TESTCTRL_OPTIMIZATIONS, db, mask);
}

void seek_scans_disable(sqlite3 *db) {
  disable_optimizations(db, SEEK_SCANS);
}

void bloom_filters_suspend(sqlite3 *db) {
  disable_optimizations(db, SEEK_SCANS | BLOOM_FILTERS);
}

void bloom_filters_resume(sqlite3 *db) {
  disable_optimizations(db, SEEK_SCANS);
}
