/* The kernels around a user's mapper and reducer; see kernels/udf/emitter.cl. */

#define FIELD(type, name) type name;
#define FROM_FIELD(type, name) type name = globals->name;

struct sieve_globals {
  int unused;
  EACH_GLOBAL(FIELD)
};

#if COMBINES
static VALUE sieve_combine(const struct sieve_globals *globals, VALUE a, VALUE b) {
  EACH_GLOBAL(FROM_FIELD)
  return USER(combine)(a, b GLOBALS_OF_combine);
}
#endif

static void sieve_map(emitter *out PARAMETERS GLOBALS) {
  ENTRY(out ARGUMENTS);
}

/* `progress` has two words for each work-item: how many rows it has finished, and how many pairs of
 * the next it has taken. */
__kernel void map_rows(__global ulong *progress, __global ulong *slots, long capacity, long count,
                       __global const ulong *rows, __global const uchar *bytes GLOBALS) {
  const long item = get_global_id(0), items = get_global_size(0);
  const struct sieve_globals globals = {0 PASS_GLOBALS};
  emitter out = {slots + 3 * capacity * item, bytes, capacity, 0, 0,
                 progress[2 * item + 1],      0,     &globals};
  for (long i = 0; i < capacity; i++)
    out.slots[3 * i] = 0;
  long done = progress[2 * item];
  for (; item + done * items < count; done++) {
    __global const ulong *row = rows + (item + done * items) * ROW_WORDS;
    sieve_map(&out ROW_ARGUMENTS PASS_GLOBALS);
    if (out.full)
      break;
    out.seen = out.taken = 0;
  }
  progress[2 * item] = done;
  progress[2 * item + 1] = out.taken;
}

/* Key i has the values from starts[i] to starts[i + 1]. Its result takes its place. */
__kernel void reduce_keys(__global ulong *keys, long count, __global const uchar *bytes,
                          __global const ulong *starts, __global const VALUE *values GLOBALS) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
#if TEXT_KEYS
#define THIS_KEY (__global const KEY *)(bytes + (keys[i] >> 32)), (uint)keys[i]
#else
#define THIS_KEY *(__global const KEY *)(keys + i)
#endif
    const RESULT result =
        USER(reduce)(THIS_KEY, values + starts[i], starts[i + 1] - starts[i] GLOBALS_OF_reduce);
    *(__global STORED_RESULT *)(keys + i) = result;
  }
}
