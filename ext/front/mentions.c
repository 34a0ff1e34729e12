#include "front/mentions.h"

#include "column/catalog.h"
#include "host/nested.h"

#include <stdlib.h>
#include <string.h>

enum {
  QUICK_ANSWERS_LIMIT = 64 /* then the attached databases get a look too */
};

/* A set of hashes of words. A name stands for the first word in it. */
struct mentions {
  uint64_t bits[16]; /* one for each word, by its lowest bits */
  uint32_t *words;
  int word_count;
  bool everything; /* some name has no word */

  /* When the set was last found to be current. */
  int64_t catalog_reads, table_changes;
  unsigned data_version; /* of the main database */
  int quick_answers;     /* since then */
};

struct view_text {
  const char *name, *sql;
};

struct collector {
  struct connection *connection;
  struct mentions *mentions;
  struct arena scratch;
  struct view_text *views;
  int view_count;
};

__extension__ static const bool word_bytes[256] = {['$'] = true,         ['0' ... '9'] = true,
                                                   ['A' ... 'Z'] = true, ['_'] = true,
                                                   ['a' ... 'z'] = true, [0x80 ... 0xff] = true};

/* Hashes the next word, whatever its case, and moves past it. False at the end of the text. */
static inline bool next_word(const char **text, uint32_t *word) {
  const unsigned char *at = (const unsigned char *)*text;
  for (; !word_bytes[*at]; at++)
    if (!*at)
      return false;
  uint32_t hash = 1;
  do
    hash = hash * 33 + (*at | 0x20);
  while (word_bytes[*++at]);
  *text = (const char *)at;
  *word = hash;
  return true;
}

static inline bool has_word(const struct mentions *mentions, uint32_t word) {
  if (!(mentions->bits[word / 64 % COUNT_OF(mentions->bits)] >> (word % 64) & 1))
    return false;
  for (int i = 0; i < mentions->word_count; i++)
    if (mentions->words[i] == word)
      return true;
  return false;
}

static bool has_any(const struct mentions *mentions, const char *text) {
  for (uint32_t word; next_word(&text, &word);)
    if (has_word(mentions, word))
      return true;
  return mentions->everything;
}

static void add_name(struct collector *collector, const char *name) {
  struct mentions *mentions = collector->mentions;
  uint32_t word = 0;
  mentions->everything |= !next_word(&name, &word);
  mentions->bits[word / 64 % COUNT_OF(mentions->bits)] |= (uint64_t)1 << (word % 64);
  ARENA_PUSH(&collector->scratch, mentions->words, mentions->word_count, word);
}

static void read_database(struct collector *collector, const char *database) {
  struct connection *connection = collector->connection;
  struct arena *arena = &collector->scratch;
  sqlite3_stmt *row =
      prepare_in_arena(connection, arena,
                       arena_printf(arena,
                                    "SELECT name, CASE type WHEN 'view' THEN sql ELSE '' END "
                                    "FROM \"%w\".sqlite_master WHERE type IN ('table', 'view')",
                                    database));
  while (step_in_arena(connection, arena, row)) {
    struct view_text view = {copy_column(arena, row, 0), copy_column(arena, row, 1)};
    if (*view.sql)
      ARENA_PUSH(arena, collector->views, collector->view_count, view);
    else if (catalog_may_serve(connection, view.name))
      add_name(collector, view.name);
  }
}

static void collect(void *context) {
  struct collector *collector = context;
  sqlite3 *db = collector->connection->db;
  for (int i = 0; sqlite3_db_name(db, i); i++)
    if (sqlite3_db_readonly(db, sqlite3_db_name(db, i)) >= 0)
      read_database(collector, sqlite3_db_name(db, i));
  for (bool grew = collector->view_count > 0; grew;) {
    grew = false;
    for (struct view_text *view = collector->views; view < collector->views + collector->view_count;
         view++)
      if (view->sql && has_any(collector->mentions, view->sql)) {
        add_name(collector, view->name);
        view->sql = NULL;
        grew = true;
      }
  }
}

/* The result is one allocation, with the words after the struct. */
static void rebuild(struct connection *connection, bool any) {
  struct mentions found = {0}, *kept = NULL;
  struct collector collector = {.connection = connection, .mentions = &found};
  struct error ignored;
  found.catalog_reads = connection->catalog_reads;
  if (!any || arena_run(&collector.scratch, collect, &collector, &ignored) == SQLITE_OK)
    kept = malloc(sizeof found + found.word_count * sizeof *found.words);
  if (kept) {
    *kept = found;
    kept->words = (uint32_t *)(kept + 1);
    for (int i = 0; i < found.word_count; i++)
      kept->words[i] = found.words[i];
  }
  arena_clear(&collector.scratch);
  mentions_forget(connection);
  connection->mentions = kept;
}

static unsigned data_version(const struct connection *connection) {
  unsigned version = 0;
  sqlite3_file_control(connection->db, NULL, SQLITE_FCNTL_DATA_VERSION, &version);
  return version;
}

bool mentions_served_table(struct connection *connection, const char *sql) {
  bool any = catalog_may_serve(connection, NULL);
  if (!connection->mentions || connection->mentions->catalog_reads != connection->catalog_reads)
    rebuild(connection, any);
  struct mentions *mentions = connection->mentions;
  if (!mentions)
    return any;
  mentions->table_changes = connection->tables_added + connection->tables_removed;
  mentions->data_version = data_version(connection);
  mentions->quick_answers = 0;
  return any && has_any(mentions, sql);
}

const char *skip_to_tables(const char *sql) {
  for (; (sql = strpbrk(sql, "Ff")); sql++)
    if ((sql[1] | 0x20) == 'r' && (sql[2] | 0x20) == 'o' && (sql[3] | 0x20) == 'm')
      return sql + strlen("from");
  return NULL;
}

bool mentions_nothing(struct connection *connection, const char *sql) {
  struct mentions *mentions = connection->mentions;
  if (!mentions || mentions->quick_answers == QUICK_ANSWERS_LIMIT)
    return false;
  mentions->quick_answers++;
  return mentions->table_changes == connection->tables_added + connection->tables_removed &&
         (mentions->word_count == 0 || !has_any(mentions, sql)) &&
         mentions->data_version == data_version(connection);
}

void mentions_forget(struct connection *connection) {
  free(connection->mentions);
  connection->mentions = NULL;
}
