/* The typed glue between a user's source and the files kernels/user_*.cl, written as macros. */
#ifndef SIEVE_CODEGEN_USER_GLUE_H
#define SIEVE_CODEGEN_USER_GLUE_H

#include "plan/definition.h"

/* Runs inside the definition's arena_run(), after definition_bind(). It sets `program`, which
 * stands alone and takes rows from the host: a word for each argument, with text as its offset
 * above 32 bits of length. For a function or an aggregate it also sets `callable`, which a compiled
 * query puts first, and the names of the functions there. */
void user_glue_write(struct definition *definition);

#endif
