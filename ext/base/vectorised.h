/* Choosing the instruction set at run time. */
#ifndef SIEVE_BASE_VECTORISED_H
#define SIEVE_BASE_VECTORISED_H

/* For a static function: one with clones would be exported from the library. The loader picks the
 * clone, earlier than a sanitizer is ready for code to run. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) &&                \
    !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORISED
#endif

/* For what such a function calls, or what is called with constants to be specialised. */
#define ALWAYS_INLINE inline __attribute__((always_inline))

#endif
