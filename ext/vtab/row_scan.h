/* One scan for both kinds of table that SQLite reads itself: a column table, which may change
 * beneath it, and a source, which may not. The functions are those of table/table_scan.h. */
#ifndef SIEVE_VTAB_ROW_SCAN_H
#define SIEVE_VTAB_ROW_SCAN_H

#include "column/source_scan.h"
#include "table/table_scan.h"

/* Open `source` in a zeroed struct, or call row_scan_open_table(). */
struct row_scan {
  bool is_of_table;
  union {
    struct source_scan source;
    struct table_scan table;
  };
};

static inline void row_scan_open_table(struct row_scan *scan, struct column_table *table) {
  scan->is_of_table = true;
  table_scan_open(&scan->table, table);
}

static inline void row_scan_close(struct row_scan *scan) {
  if (scan->is_of_table)
    table_scan_close(&scan->table);
  else
    source_scan_close(&scan->source);
}

static inline int row_scan_start(struct row_scan *scan, const struct scan_filter *filter,
                                 struct error *error) {
  return scan->is_of_table ? table_scan_start(&scan->table, filter, error)
                           : source_scan_start(&scan->source, filter, error);
}

static inline int row_scan_next(struct row_scan *scan, struct error *error) {
  return scan->is_of_table ? table_scan_next(&scan->table, error)
                           : source_scan_next(&scan->source, error);
}

static inline int row_scan_value(struct row_scan *scan, int column, struct value *value,
                                 struct error *error) {
  return scan->is_of_table ? table_scan_value(&scan->table, column, value, error)
                           : source_scan_value(&scan->source, column, value, error);
}

static inline bool row_scan_ended(const struct row_scan *scan) {
  return scan->is_of_table ? scan->table.ended : scan->source.ended;
}

static inline int64_t row_scan_rowid(const struct row_scan *scan) {
  return scan->is_of_table ? scan->table.rowid : scan->source.rowid;
}

static inline int64_t row_scan_work(const struct row_scan *scan) {
  return scan->is_of_table ? scan->table.work : scan->source.work;
}

/* All the table's rows, whatever the filter. */
static inline int64_t row_scan_table_rows(const struct row_scan *scan) {
  return scan->is_of_table ? column_table_known_rows(scan->table.table)
                           : scan->source.group->source->rows;
}

/* A number that moves whenever the rows may have changed. */
static inline uint64_t row_scan_generation(const struct row_scan *scan) {
  return scan->is_of_table ? column_table_generation(scan->table.table) : 0;
}

#endif
