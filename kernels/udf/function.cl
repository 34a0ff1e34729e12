/* Makes a user's function callable. Its macros come from udf/glue.c. */

static inline __attribute__((always_inline)) RESULT
USER(sieve_call)(int is_null PARAMETERS GLOBALS) {
  return is_null ? 0 : ENTRY(ARGUMENTS);
}

#if STANDALONE
__kernel void call(__global ulong *row, __global const uchar *bytes GLOBALS) {
  const RESULT result = USER(sieve_call)(0 ROW_ARGUMENTS PASS_GLOBALS);
  *(__global STORED_RESULT *)row = result;
}
#endif
