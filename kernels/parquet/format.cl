/* How Parquet packs integers, for kernels and as C (io/parquet/kernel_format.h). Each
 * function returns false if the bytes run out or make no sense, and may load a word beyond them. */
#ifndef AS_C
#ifdef SIMULATED /* see kernels/lib/values.cl */
#define INLINE static
#else
#define INLINE static inline __attribute__((always_inline))
#endif

/* From any address, by the two aligned words around it. */
INLINE ulong load_word(__global const uchar *bytes) {
  uint skipped = (size_t)bytes % 8;
  __global const ulong *words = (__global const ulong *)(bytes - skipped);
  return words[0] >> 8 * skipped | words[1] << 1 << (63 - 8 * skipped);
}
#endif

/* Seven bits a byte, the lowest first. */
INLINE bool varint_read(__global const uchar **at, __global const uchar *end, ulong *number) {
  *number = 0;
  for (int shift = 0; shift < 64 && *at < end; shift += 7) {
    uchar byte = *(*at)++;
    *number |= (ulong)(byte & 0x7f) << shift;
    if (byte < 0x80)
      return true;
  }
  return false;
}

INLINE long zigzag_decode(ulong number) {
  return (long)(number >> 1 ^ -(number & 1));
}

/* Of up to 32 bits, lowest bit first. */
INLINE uint packed_value(__global const uchar *packed, ulong index, int width) {
  ulong bit = index * (ulong)width;
  return (uint)(load_word(packed + bit / 8) >> bit % 8 & (((ulong)1 << width) - 1));
}

/* Of up to 64. */
INLINE ulong packed_word(__global const uchar *packed, ulong index, int width) {
  if (width <= 32)
    return packed_value(packed, index, width);
  ulong bit = index * (ulong)width;
  ulong low = load_word(packed + bit / 8) >> bit % 8;
  ulong high = (ulong)packed[bit / 8 + 8] << 1 << (63 - bit % 8);
  return (low | high) & ~(ulong)0 >> (64 - width);
}

INLINE ulong smaller(ulong a, ulong b) {
  return a < b ? a : b;
}

/* The hybrid of runs and bit-packing */

enum {
  PACKED_GROUP = 8, /* values that always end on a byte */
  DELTA_BLOCK_LIMIT = 1 << 30
};

enum run_kind {
  RUN_REPEATED,
  RUN_PACKED,         /* the lowest bit first */
  RUN_PACKED_BACKWARD /* the highest bit first */
};

struct hybrid_decoder {
  __global const uchar *at, *end; /* the runs after this one */
  int width;                      /* at most 32, unless there is only one run */
  enum run_kind kind;
  ulong done, length; /* values of this run */
  uint repeated;
  __global const uchar *packed;
};

INLINE void hybrid_start(struct hybrid_decoder *decoder, __global const uchar *at,
                         __global const uchar *end, int width) {
  decoder->at = decoder->packed = at;
  decoder->end = end;
  decoder->width = width;
  decoder->kind = RUN_REPEATED;
  decoder->done = decoder->length = decoder->repeated = 0;
}

/* Bytes that are all one packed run, with no header. */
INLINE void hybrid_start_packed(struct hybrid_decoder *decoder, __global const uchar *at,
                                __global const uchar *end, int width, enum run_kind kind) {
  hybrid_start(decoder, end, end, width);
  decoder->kind = kind;
  decoder->length = (ulong)(end - at) * 8 / (ulong)width;
  decoder->packed = at;
}

/* A dictionary's indexes follow their width. A page of only NULLs may lack that. */
INLINE bool hybrid_start_indexes(struct hybrid_decoder *decoder, __global const uchar *at,
                                 __global const uchar *end) {
  hybrid_start(decoder, at + (at < end), end, at < end ? *at : 0);
  return decoder->width <= 32;
}

/* Runs that follow their length in four bytes. Moves past them. */
INLINE bool hybrid_start_measured(struct hybrid_decoder *decoder, __global const uchar **at,
                                  __global const uchar *end, int width) {
  ulong length = (uint)load_word(*at);
  if (length + 4 > (ulong)(end - *at))
    return false;
  hybrid_start(decoder, *at + 4, *at + 4 + length, width);
  *at = decoder->end;
  return true;
}

/* Some writers leave out the padding of the last packed run. */
INLINE bool hybrid_next_run(struct hybrid_decoder *decoder) {
  ulong header, width = (ulong)decoder->width;
  if (!varint_read(&decoder->at, decoder->end, &header) || header >> 32)
    return false;
  ulong available = (ulong)(decoder->end - decoder->at);
  ulong bytes = header & 1 ? (header >> 1) * width : (width + 7) / 8;
  decoder->done = 0;
  decoder->packed = decoder->at;
  if (header & 1) {
    decoder->kind = RUN_PACKED;
    decoder->length = bytes > available ? available * 8 / width : (header >> 1) * PACKED_GROUP;
  } else {
    decoder->kind = RUN_REPEATED;
    decoder->repeated = packed_value(decoder->at, 0, (int)bytes * 8);
    decoder->length = bytes > available ? 0 : header >> 1;
  }
  decoder->at += smaller(bytes, available);
  return true;
}

/* Passes over the next `count` values if it is plain to see that they all equal `value`. */
INLINE bool hybrid_pass(struct hybrid_decoder *decoder, uint value, uint count) {
  if (decoder->done == decoder->length && !hybrid_next_run(decoder))
    return false;
  if (decoder->kind != RUN_REPEATED || decoder->repeated != value ||
      decoder->length - decoder->done < count)
    return false;
  decoder->done += count;
  return true;
}

/* Deltas */

struct delta_decoder {
  __global const uchar *at, *end; /* what follows this miniblock */
  ulong left;                     /* values in all */
  ulong miniblocks, miniblock_length;
  ulong next_miniblock, done; /* within the block, and within the miniblock */
  __global const uchar *widths, *packed;
  int width;
  ulong least, last; /* the block's least delta, and the latest value */
  bool started;
};

INLINE bool delta_start(struct delta_decoder *decoder, __global const uchar *at,
                        __global const uchar *end) {
  ulong block, miniblocks, count, first;
  if (!varint_read(&at, end, &block) || !varint_read(&at, end, &miniblocks) ||
      !varint_read(&at, end, &count) || !varint_read(&at, end, &first))
    return false;
  if (block > DELTA_BLOCK_LIMIT || miniblocks == 0 || miniblocks > block ||
      block % (miniblocks * PACKED_GROUP) != 0 || count >> 31)
    return false;
  decoder->at = decoder->packed = at;
  decoder->end = end;
  decoder->left = count;
  decoder->miniblocks = decoder->next_miniblock = miniblocks;
  decoder->miniblock_length = decoder->done = block / miniblocks;
  decoder->last = (ulong)zigzag_decode(first);
  decoder->started = false;
  return true;
}

INLINE bool delta_next_block(struct delta_decoder *decoder) {
  ulong least;
  if (!varint_read(&decoder->at, decoder->end, &least) ||
      decoder->miniblocks > (ulong)(decoder->end - decoder->at))
    return false;
  decoder->least = (ulong)zigzag_decode(least);
  decoder->widths = decoder->at;
  decoder->at += decoder->miniblocks;
  decoder->next_miniblock = 0;
  return true;
}

/* The last miniblock of a page need not be padded. */
INLINE bool delta_next_miniblock(struct delta_decoder *decoder) {
  if (decoder->next_miniblock == decoder->miniblocks && !delta_next_block(decoder))
    return false;
  ulong width = decoder->widths[decoder->next_miniblock++];
  ulong available = (ulong)(decoder->end - decoder->at);
  if (width > 64 || smaller(decoder->left, decoder->miniblock_length) * width > available * 8)
    return false;
  decoder->width = (int)width;
  decoder->packed = decoder->at;
  decoder->at += smaller(decoder->miniblock_length / PACKED_GROUP * width, available);
  decoder->done = 0;
  return true;
}
