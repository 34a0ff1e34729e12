/* The typed glue between a user's source and the files of kernels/udf/, written as macros:
 *
 *   USER(name)               a name with the source's prefix
 *   ENTRY, ARGUMENTS         the function that takes each row, and what to pass it
 *   PARAMETERS               declares a row's arguments
 *   ROW_ARGUMENTS, SAVE_ROW  read those from ROW_WORDS words at `row`, and write the numbers there
 *   GLOBALS, PASS_GLOBALS    declare and pass on all the definition's globals
 *   EACH_GLOBAL(X)           X(type, name) for each
 *   GLOBALS_OF_f             those that the user's f() takes
 *   RESULT, STATE            types
 *
 * Lists begin with a comma. A row has a word for each argument, with text as its offset in `bytes`
 * above 32 bits of length. */
#ifndef SIEVE_UDF_GLUE_H
#define SIEVE_UDF_GLUE_H

#include "udf/definition.h"

/* Runs inside the definition's arena_run(), after definition_bind(). It sets `program`, which
 * stands alone. For a function or an aggregate it also sets `callable`, which a compiled query puts
 * first. */
void user_glue_write(struct definition *definition);

#endif
