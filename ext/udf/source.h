/* A user's OpenCL C, read just far enough to find its functions' signatures and its own names. */
#ifndef SIEVE_UDF_SOURCE_H
#define SIEVE_UDF_SOURCE_H

#include "base/arena.h"
#include "base/value.h"

/* A scalar type of OpenCL C. */
struct number_type {
  const char *name;
  int width;
  bool real;
  int64_t low, high; /* of an integer; a ulong reaches SQL as the long with the same bits */
};

/* Integers wrap as they do in C. The number is an integer unless the type is real. */
void number_store(const struct number_type *type, struct value number, void *memory);

/* NaN is NULL. */
struct value number_load(const struct number_type *type, const void *memory);

/* Where a parameter's value comes from; see definition_bind(). */
enum parameter_binding {
  BINDING_NONE,
  BINDING_NUMBER,
  BINDING_TEXT,
  BINDING_TEXT_COUNT,
  BINDING_GLOBAL,
  BINDING_GLOBAL_COUNT
};

struct user_parameter {
  const char *name;
  const struct number_type *type; /* or of what it points to; NULL for any other type */
  const char *own_type;           /* such a type, as the renamed source spells it */
  bool pointer, constant, local;
  enum parameter_binding binding;
  int global; /* of a global or its count: its place in the definition's list */
};

struct signature {
  const char *name;
  bool is_kernel;
  const struct number_type *result; /* NULL for any other type */
  struct user_parameter *parameters;
  int count;
};

struct user_source {
  /* The source with `prefix` before every name that it declares at its top level, so that those
   * collide with neither OpenCL's, Sieve's nor another source's. Lines keep their numbers. */
  const char *text, *prefix;
  struct signature *functions; /* those with a body, in order */
  int function_count;
  bool uses_doubles;
};

/* Runs inside arena_run(). It accepts any text, and leaves the objections to the compiler. */
struct user_source user_source_read(struct arena *arena, const char *name, const char *text);

/* NULL if there is none. */
struct signature *user_source_find(const struct user_source *source, const char *name);

#endif
