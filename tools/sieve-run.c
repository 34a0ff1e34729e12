/* The library that sieve-run preloads. It registers Sieve with each connection that the program
 * opens, and sends the program's own statements through sieve_prepare().
 *
 * It links with neither SQLite nor Sieve. A program may load SQLite late, privately, or in several
 * copies, so each call goes on to the copy that its caller would have reached. Sieve serves the
 * first copy that opens a database. */
#include <sqlite3.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))
#define CALLER find_caller(__builtin_return_address(0))

/* The functions of one copy of SQLite. */
struct sqlite {
  __typeof__(sqlite3_open) *open;
  __typeof__(sqlite3_open16) *open16;
  __typeof__(sqlite3_open_v2) *open_v2;
  __typeof__(sqlite3_prepare_v2) *prepare_v2;
  __typeof__(sqlite3_prepare_v3) *prepare_v3;
  __typeof__(sqlite3_prepare16_v2) *prepare16_v2;
  __typeof__(sqlite3_prepare16_v3) *prepare16_v3;
  __typeof__(sqlite3_exec) *exec;
  __typeof__(sqlite3_deserialize) *deserialize;
  __typeof__(sqlite3_auto_extension) *auto_extension;
  __typeof__(sqlite3_sql) *sql;
  __typeof__(sqlite3_libversion_number) *libversion_number;
  __typeof__(sqlite3_finalize) *finalize;
};

struct caller {
  const void *address, *object; /* of the call, and of the program or library that makes it */
  struct sqlite sqlite;
  bool is_sqlite;
};

static struct {
  pthread_mutex_t mutex;
  atomic_bool tried, loaded;
  void *sqlite;                           /* a handle that finds the copy that Sieve serves */
  __typeof__(sqlite3_prepare_v2) *serves; /* tells that copy from others */
  const void *object;
  void (*initialize)(void);
  __typeof__(sqlite3_prepare_v3) *prepare;
} sieve = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* The text that the program has given to sqlite3_exec(), which prepares it piece by piece. */
static _Thread_local struct text { uintptr_t start, length; } executing;

static Dl_info object_of(const void *address) {
  Dl_info info = {0};
  dladdr(address, &info);
  return info;
}

/* A handle that finds the real functions: among the global symbols, or else among those of the
 * caller's own libraries. */
static void *find_sqlite(const void *address) {
  if (dlsym(RTLD_NEXT, "sqlite3_prepare_v2"))
    return RTLD_NEXT;
  const char *file = object_of(address).dli_fname;
  void *handle = file ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  void *found = handle ? dlsym(handle, "sqlite3_prepare_v2") : NULL;
  if (found && object_of(found).dli_fbase != object_of(&sieve).dli_fbase)
    return handle;
  handle = sieve.loaded ? sieve.sqlite : dlopen("libsqlite3.so.0", RTLD_LAZY);
  if (!handle) {
    fputs("sieve-run: the program calls SQLite, but its library cannot be found\n", stderr);
    abort();
  }
  return handle;
}

static struct sqlite find_functions(void *handle) {
#define FIND(name) .name = (__typeof__(sqlite3_##name) *)dlsym(handle, "sqlite3_" #name)
  return (struct sqlite){FIND(open),         FIND(open16),     FIND(open_v2),
                         FIND(prepare_v2),   FIND(prepare_v3), FIND(prepare16_v2),
                         FIND(prepare16_v3), FIND(exec),       FIND(auto_extension),
                         FIND(sql),          FIND(finalize),   FIND(libversion_number),
                         FIND(deserialize)};
#undef FIND
}

/* Asking the dynamic linker takes longer than a prepare, so each thread remembers. */
static struct caller find_caller(const void *address) {
  static _Thread_local struct caller known[31];
  struct caller *caller = &known[(uintptr_t)address % (sizeof known / sizeof *known)];
  if (caller->address != address) {
    *caller = (struct caller){address, object_of(address).dli_fbase,
                              find_functions(find_sqlite(address)), false};
    caller->is_sqlite = caller->object == object_of((void *)caller->sqlite.prepare_v2).dli_fbase;
  }
  return *caller;
}

static void load_sieve(const struct caller *caller) {
  if (caller->sqlite.libversion_number() < 3040000) {
    fputs("sieve-run: Sieve needs SQLite 3.40 or later, so the program runs without it\n", stderr);
    return;
  }
  const char *self = object_of(&sieve).dli_fname, *slash = strrchr(self, '/');
  char path[4096];
  snprintf(path, sizeof path, "%.*ssieve.so", slash ? (int)(slash + 1 - self) : 0, self);
  void *library = dlopen(path, RTLD_NOW);
  if (!library) {
    fprintf(stderr, "sieve-run: %s\n", dlerror());
    return;
  }
  sieve.initialize = (void (*)(void))dlsym(library, "sqlite3_sieve_init");
  sieve.prepare = (__typeof__(sieve.prepare))dlsym(library, "sieve_prepare");
  sieve.object = object_of((void *)sieve.prepare).dli_fbase;
  sieve.sqlite = find_sqlite(caller->address);
  sieve.serves = caller->sqlite.prepare_v2;
  sieve.loaded = sieve.initialize && sieve.prepare;
}

static bool is_served(const struct caller *caller) {
  return sieve.loaded && caller->sqlite.prepare_v2 == sieve.serves;
}

/* Not sooner, since a program configures SQLite before its first use; and each time, since it may
 * have reset the automatic extensions. */
static void before_open(const struct caller *caller) {
  if (!sieve.tried) {
    pthread_mutex_lock(&sieve.mutex);
    if (!sieve.tried)
      load_sieve(caller);
    sieve.tried = true;
    pthread_mutex_unlock(&sieve.mutex);
  }
  if (is_served(caller))
    caller->sqlite.auto_extension(sieve.initialize);
}

/* SQLite's statements, such as those of VACUUM, and Sieve's must run as they are written. */
static bool is_program(const struct caller *caller) {
  return is_served(caller) && !caller->is_sqlite && caller->object != sieve.object;
}

/* PHP loads its drivers with RTLD_DEEPBIND, which would bind them to SQLite past this library. */
static int loading_mode(const char *file, int mode) {
  const char *name = file ? basename(file) : "";
  bool is_php_driver = strcmp(name, "pdo_sqlite.so") == 0 || strcmp(name, "sqlite3.so") == 0;
  return is_php_driver ? mode & ~RTLD_DEEPBIND : mode;
}

/* The real one finds its caller's library path by the return address, so this must end in a jump,
 * in an unoptimised build too. */
#ifndef __clang__
__attribute__((optimize("O2", "optimize-sibling-calls")))
#endif
EXPORTED void *
dlopen(const char *file, int mode) {
  __typeof__(dlopen) *real = (__typeof__(dlopen) *)dlsym(RTLD_NEXT, "dlopen");
  return real(file, loading_mode(file, mode));
}

EXPORTED int sqlite3_open(const char *filename, sqlite3 **ppDb) {
  struct caller caller = CALLER;
  before_open(&caller);
  return caller.sqlite.open(filename, ppDb);
}

EXPORTED int sqlite3_open16(const void *filename, sqlite3 **ppDb) {
  struct caller caller = CALLER;
  before_open(&caller);
  return caller.sqlite.open16(filename, ppDb);
}

EXPORTED int sqlite3_open_v2(const char *filename, sqlite3 **ppDb, int flags, const char *zVfs) {
  struct caller caller = CALLER;
  before_open(&caller);
  return caller.sqlite.open_v2(filename, ppDb, flags, zVfs);
}

EXPORTED int sqlite3_exec(sqlite3 *db, const char *sql,
                          int (*callback)(void *, int, char **, char **), void *context,
                          char **errmsg) {
  struct caller caller = CALLER;
  struct text outer = executing;
  if (sql && is_program(&caller))
    executing = (struct text){(uintptr_t)sql, strlen(sql)};
  int status = caller.sqlite.exec(db, sql, callback, context, errmsg);
  executing = outer;
  return status;
}

/* Any prepare lets Sieve see the new image, before SQLite prepares a held statement again. */
EXPORTED int sqlite3_deserialize(sqlite3 *db, const char *zSchema, unsigned char *pData,
                                 sqlite3_int64 szDb, sqlite3_int64 szBuf, unsigned mFlags) {
  struct caller caller = CALLER;
  int status = caller.sqlite.deserialize(db, zSchema, pData, szDb, szBuf, mFlags);
  sqlite3_stmt *nothing;
  return status == SQLITE_OK && is_served(&caller) ? sieve.prepare(db, "", 0, 0, &nothing, NULL)
                                                   : status;
}

EXPORTED int sqlite3_prepare_v2(sqlite3 *db, const char *zSql, int nByte, sqlite3_stmt **ppStmt,
                                const char **pzTail) {
  struct caller caller = CALLER;
  bool executed = caller.is_sqlite && (uintptr_t)zSql - executing.start < executing.length;
  return executed || is_program(&caller)
             ? sieve.prepare(db, zSql, nByte, 0, ppStmt, pzTail)
             : caller.sqlite.prepare_v2(db, zSql, nByte, ppStmt, pzTail);
}

EXPORTED int sqlite3_prepare_v3(sqlite3 *db, const char *zSql, int nByte, unsigned prepFlags,
                                sqlite3_stmt **ppStmt, const char **pzTail) {
  struct caller caller = CALLER;
  return (is_program(&caller) ? sieve.prepare : caller.sqlite.prepare_v3)(
      db, zSql, nByte, prepFlags, ppStmt, pzTail);
}

/* SQLite has turned the text into UTF-8. Only a query is prepared again. */
static int prepare_again(const struct caller *caller, sqlite3 *db, unsigned flags,
                         sqlite3_stmt **statement) {
  sqlite3_stmt *original = *statement;
  const char *sql = original && is_program(caller) ? caller->sqlite.sql(original) : NULL;
  if (!sql || !strcasestr(sql, "select"))
    return SQLITE_OK;
  char *copy = strdup(sql);
  if (!copy)
    return SQLITE_OK;
  caller->sqlite.finalize(original);
  int status = sieve.prepare(db, copy, -1, flags, statement, NULL);
  free(copy);
  return status;
}

EXPORTED int sqlite3_prepare16_v2(sqlite3 *db, const void *zSql, int nByte, sqlite3_stmt **ppStmt,
                                  const void **pzTail) {
  struct caller caller = CALLER;
  int status = caller.sqlite.prepare16_v2(db, zSql, nByte, ppStmt, pzTail);
  return status == SQLITE_OK ? prepare_again(&caller, db, 0, ppStmt) : status;
}

EXPORTED int sqlite3_prepare16_v3(sqlite3 *db, const void *zSql, int nByte, unsigned prepFlags,
                                  sqlite3_stmt **ppStmt, const void **pzTail) {
  struct caller caller = CALLER;
  int status = caller.sqlite.prepare16_v3(db, zSql, nByte, prepFlags, ppStmt, pzTail);
  return status == SQLITE_OK ? prepare_again(&caller, db, prepFlags, ppStmt) : status;
}
