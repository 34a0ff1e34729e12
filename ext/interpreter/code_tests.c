/* flag_range() and flag_members(). Compilers do not make gathers, shuffles or masks of plain
 * loops, so x86 has forms of its own, which take whole words of flags. */
#include "interpreter/sift.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define FLAG_RANGE(type)                                                                           \
  for (int i = 0; i < count; i++)                                                                  \
    bytes[i] = (type)(((const type *)codes)[row + i] - (type)first) < (type)span ? 0xFF : 0;       \
  break

static VECTORISED void flag_range_clones(const void *codes, int width, int rows, uint64_t first,
                                         uint64_t span, uint64_t *flags) {
  enum {
    PIECE = 8 * FLAG_ROWS
  };
  _Alignas(FLAG_ROWS) uint8_t bytes[PIECE] = {0};
  for (size_t row = 0; row < (size_t)rows; row += PIECE) {
    int count = rows - (int)row < PIECE ? rows - (int)row : PIECE;
    switch (width) {
    case 1:
      FLAG_RANGE(uint8_t);
    case 2:
      FLAG_RANGE(uint16_t);
    case 4:
      FLAG_RANGE(uint32_t);
    default:
      FLAG_RANGE(uint64_t);
    }
    for (int i = 0; i < count; i += FLAG_ROWS)
      *flags++ = flags_of_bytes(bytes + i);
  }
}

void flag_range(const void *codes, int width, int rows, uint64_t first, uint64_t span,
                uint64_t *flags) {
  flag_range_clones(codes, width, rows, first, span, flags);
}

#define BY_WIDTH(function, ...)                                                                    \
  (width == 1   ? function(1, __VA_ARGS__)                                                         \
   : width == 2 ? function(2, __VA_ARGS__)                                                         \
                : function(4, __VA_ARGS__))

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512f")))

static ALWAYS_INLINE AVX512 void gather_16(size_t width, const char *codes, int words,
                                           struct slotting slots, const uint32_t *bits,
                                           uint64_t *flags) {
  const __m512i low = _mm512_set1_epi32((int)slots.low), span = _mm512_set1_epi32((int)slots.span);
  const __m512i first = _mm512_set1_epi32((int)slots.first), one = _mm512_set1_epi32(1);
  for (int word = 0; word < words; word++) {
    uint64_t hits = 0;
#pragma GCC unroll 4
    for (int i = 0; i < FLAG_ROWS; i += 16, codes += 16 * width) {
      const void *at = codes;
      __m512i wide = width == 1   ? _mm512_cvtepu8_epi32(_mm_loadu_si128(at))
                     : width == 2 ? _mm512_cvtepu16_epi32(_mm256_loadu_si256(at))
                                  : _mm512_loadu_si512(at);
      __m512i slot = _mm512_add_epi32(_mm512_min_epu32(_mm512_sub_epi32(wide, low), span), first);
      __m512i found = _mm512_i32gather_epi32(_mm512_srli_epi32(slot, 5), bits, sizeof *bits);
      hits |= (uint64_t)_mm512_test_epi32_mask(_mm512_rorv_epi32(found, slot), one) << i;
    }
    flags[word] = hits;
  }
}

static AVX512 void gather_by_16(const void *codes, int width, int words, struct slotting slots,
                                const uint32_t *bits, uint64_t *flags) {
  BY_WIDTH(gather_16, codes, words, slots, bits, flags);
}

static ALWAYS_INLINE AVX2 void gather_8(size_t width, const char *codes, int words,
                                        struct slotting slots, const uint32_t *bits,
                                        uint64_t *flags) {
  const __m256i low = _mm256_set1_epi32((int)slots.low), span = _mm256_set1_epi32((int)slots.span);
  const __m256i first = _mm256_set1_epi32((int)slots.first), top = _mm256_set1_epi32(31);
  for (int word = 0; word < words; word++) {
    uint64_t hits = 0;
#pragma GCC unroll 8
    for (int i = 0; i < FLAG_ROWS; i += 8, codes += 8 * width) {
      const void *at = codes;
      __m256i wide = width == 1   ? _mm256_cvtepu8_epi32(_mm_loadl_epi64(at))
                     : width == 2 ? _mm256_cvtepu16_epi32(_mm_loadu_si128(at))
                                  : _mm256_loadu_si256(at);
      __m256i slot = _mm256_add_epi32(_mm256_min_epu32(_mm256_sub_epi32(wide, low), span), first);
      __m256i found =
          _mm256_i32gather_epi32((const int *)bits, _mm256_srli_epi32(slot, 5), sizeof *bits);
      __m256i signs = _mm256_sllv_epi32(found, _mm256_andnot_si256(slot, top));
      hits |= (uint64_t)_mm256_movemask_ps(_mm256_castsi256_ps(signs)) << i;
    }
    flags[word] = hits;
  }
}

static AVX2 void gather_by_8(const void *codes, int width, int words, struct slotting slots,
                             const uint32_t *bits, uint64_t *flags) {
  BY_WIDTH(gather_8, codes, words, slots, bits, flags);
}

/* The slots of 32 codes, as the numbers of their bytes and the masks of their bits. */
static ALWAYS_INLINE AVX2 __m256i bytes_of_slots(size_t width, const char *codes,
                                                 struct slotting slots, __m256i *masks) {
  __m256i bytes[2], bits[2];
  for (size_t i = 0; i < 2; i++) {
    const void *at = codes + i * 16 * width;
    __m256i wide = width == 1 ? _mm256_cvtepu8_epi16(_mm_loadu_si128(at)) : _mm256_loadu_si256(at);
    __m256i place = _mm256_min_epu16(_mm256_sub_epi16(wide, _mm256_set1_epi16((short)slots.low)),
                                     _mm256_set1_epi16((short)slots.span));
    __m256i slot = _mm256_add_epi16(place, _mm256_set1_epi16((short)slots.first));
    bytes[i] = _mm256_srli_epi16(slot, 3);
    bits[i] = _mm256_and_si256(slot, _mm256_set1_epi16(7));
  }
  *masks = _mm256_shuffle_epi8(_mm256_set1_epi64x((int64_t)0x8040201008040201),
                               _mm256_packus_epi16(bits[0], bits[1]));
  return _mm256_packus_epi16(bytes[0], bytes[1]);
}

/* A shuffle looks up 16 bytes, and gives 0 for a negative number. Each piece of the table is the
 * difference from the one before, so that those up to a byte's own add up to it. */
static ALWAYS_INLINE AVX2 void shuffle(size_t width, const char *codes, int words,
                                       struct slotting slots, const __m256i *pieces, int count,
                                       uint64_t *flags) {
  const __m256i step = _mm256_set1_epi8(16), half = _mm256_set1_epi8((char)0x80);
  for (int word = 0; word < words; word++, codes += FLAG_ROWS * width) {
    __m256i masks[2], places[2], found[2] = {0};
    for (size_t i = 0; i < 2; i++)
      places[i] = bytes_of_slots(width, codes + i * 32 * width, slots, &masks[i]);
    for (int start = 0; start < count; start += 8) {
      __m256i rest[] = {places[0], places[1]};
      for (int piece = start; piece < start + 8 && piece < count; piece++)
        for (int i = 0; i < 2; i++) {
          found[i] = _mm256_xor_si256(found[i], _mm256_shuffle_epi8(pieces[piece], rest[i]));
          rest[i] = _mm256_subs_epi8(rest[i], step);
        }
      for (int i = 0; i < 2; i++)
        places[i] = _mm256_xor_si256(places[i], half);
    }
    uint64_t hits = 0;
    for (int i = 0; i < 2; i++) {
      __m256i set = _mm256_cmpeq_epi8(_mm256_and_si256(found[i], masks[i]), masks[i]);
      hits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_permute4x64_epi64(set, 0xD8))
              << 32 * i;
    }
    flags[word] = hits;
  }
}

static AVX2 void shuffle_small(const void *codes, int width, int words, struct slotting slots,
                               const uint32_t *bits, uint64_t *flags) {
  uint32_t last = slots.first + slots.span;
  int count = (int)(last / 128) + 1;
  __m128i table[MOST_SMALL_SLOTS / 128] = {0};
  __m256i pieces[COUNT_OF(table)];
  memcpy(table, bits, (last / 32 + 1) * sizeof *bits);
  for (int i = 0; i < count; i++)
    pieces[i] =
        _mm256_broadcastsi128_si256(i % 8 ? _mm_xor_si128(table[i], table[i - 1]) : table[i]);
  if (width == 1)
    shuffle(1, codes, words, slots, pieces, count, flags);
  else
    shuffle(2, codes, words, slots, pieces, count, flags);
}

/* Returns how many rows it took. */
static int flag_whole_words(const void *codes, int width, int rows, struct slotting slots,
                            const uint32_t *bits, uint64_t *flags) {
  int words = rows / FLAG_ROWS;
  if (words == 0 || !__builtin_cpu_supports("avx2"))
    return 0;
  if (slots_are_few(slots, width))
    shuffle_small(codes, width, words, slots, bits, flags);
  else if (__builtin_cpu_supports("avx512f"))
    gather_by_16(codes, width, words, slots, bits, flags);
  else
    gather_by_8(codes, width, words, slots, bits, flags);
  return words * FLAG_ROWS;
}
#endif

static ALWAYS_INLINE void look_up(int width, const void *codes, int row, int rows,
                                  struct slotting slots, const uint32_t *bits, uint64_t *flags) {
  for (; row < rows; row += FLAG_ROWS) {
    uint64_t hits = 0;
    for (int i = rows - row < FLAG_ROWS ? rows - row : FLAG_ROWS; i-- > 0;) {
      uint32_t place = (uint32_t)code_read(codes, width, (size_t)row + (size_t)i) - slots.low;
      uint32_t slot = (place < slots.span ? place : slots.span) + slots.first;
      hits = 2 * hits + (bits[slot / 32] >> slot % 32 & 1);
    }
    flags[row / FLAG_ROWS] = hits;
  }
}

void flag_members(const void *codes, int width, int rows, struct slotting slots,
                  const uint32_t *bits, uint64_t *flags) {
  int row = 0;
#ifdef __x86_64__
  row = flag_whole_words(codes, width, rows, slots, bits, flags);
#endif
  BY_WIDTH(look_up, codes, row, rows, slots, bits, flags);
}
