/* run_probe(); see struct probe. Its input maps the rows to the scan's, unless they are those. */
#include "interpreter/flags.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

struct probing {
  const void *codes;
  const uint32_t *bits;
  uint32_t low, span;  /* of the codes that have slots */
  uint32_t first_slot; /* of `low` */
};

static struct probing probing_of(const struct machine *machine, const struct probe *probe) {
  __int128 offset = (int64_t)probe->offset->bits;
  __int128 low = offset < 0 ? -offset : 1, end = probe->end->bits - offset;
  end = end < (__int128)UINT32_MAX + 1 ? end : (__int128)UINT32_MAX + 1;
  bool has_slots = low < end;
  return (struct probing){
      (char *)machine_array(machine, probe->codes) + machine->first * probe->codes->width,
      machine_array(machine, probe->bits), (uint32_t)low, has_slots ? (uint32_t)(end - low) : 0,
      has_slots ? (uint32_t)(low + offset) : 0};
}

#ifdef __x86_64__
enum {
  LANES = 16
};

/* Takes whole sets of lanes from *row on, and returns how many rows it keeps. No compiler makes
 * this of the plain loop, which takes three times as long. */
__attribute__((target("avx512f,popcnt"))) static int64_t
probe_lanes(struct probing probing, int width, int count, union word *map, int64_t *row) {
  const __m512i low = _mm512_set1_epi32((int)probing.low),
                span = _mm512_set1_epi32((int)probing.span);
  const __m512i first_slot = _mm512_set1_epi32((int)probing.first_slot), one = _mm512_set1_epi32(1);
  const __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  int64_t kept = 0, i = 0;
  for (; i + LANES <= count; i += LANES) {
    const void *at = (const char *)probing.codes + i * width;
    __m512i codes = width == 1   ? _mm512_cvtepu8_epi32(_mm_loadu_si128(at))
                    : width == 2 ? _mm512_cvtepu16_epi32(_mm256_loadu_si256(at))
                                 : _mm512_loadu_si512(at);
    __m512i places = _mm512_sub_epi32(codes, low), slots = _mm512_add_epi32(places, first_slot);
    __m512i words =
        _mm512_mask_i32gather_epi32(_mm512_setzero_si512(), _mm512_cmplt_epu32_mask(places, span),
                                    _mm512_srli_epi32(slots, 5), probing.bits, sizeof(uint32_t));
    __mmask16 hits = _mm512_test_epi32_mask(_mm512_rorv_epi32(words, slots), one);
    __m512i rows =
        _mm512_maskz_compress_epi32(hits, _mm512_add_epi32(lanes, _mm512_set1_epi32((int)i)));
    _mm512_storeu_si512(map + kept, _mm512_cvtepu32_epi64(_mm512_castsi512_si256(rows)));
    _mm512_storeu_si512(map + kept + LANES / 2,
                        _mm512_cvtepu32_epi64(_mm512_extracti64x4_epi64(rows, 1)));
    kept += __builtin_popcount(hits);
  }
  *row = i;
  return kept;
}

/* The same with half the lanes, which cannot be compressed. */
__attribute__((target("avx2,bmi,popcnt"))) static int64_t
probe_half_lanes(struct probing probing, int width, int count, union word *map, int64_t *row) {
  const __m256i low = _mm256_set1_epi32((int)probing.low),
                last = _mm256_set1_epi32((int)probing.span - 1);
  const __m256i first_slot = _mm256_set1_epi32((int)probing.first_slot),
                top = _mm256_set1_epi32(31);
  union word *end = map;
  for (*row = 0; *row + FLAG_ROWS <= count; *row += FLAG_ROWS) {
    uint64_t hits = 0;
    for (int part = 0; part < FLAG_ROWS; part += LANES / 2) {
      const void *at = (const char *)probing.codes + (*row + part) * width;
      __m256i codes = width == 1   ? _mm256_cvtepu8_epi32(_mm_loadl_epi64(at))
                      : width == 2 ? _mm256_cvtepu16_epi32(_mm_loadu_si128(at))
                                   : _mm256_loadu_si256(at);
      __m256i places = _mm256_sub_epi32(codes, low), within = _mm256_min_epu32(places, last);
      __m256i slots = _mm256_add_epi32(within, first_slot);
      __m256i words = _mm256_i32gather_epi32((const int *)probing.bits, _mm256_srli_epi32(slots, 5),
                                             sizeof(uint32_t));
      __m256i signs = _mm256_and_si256(_mm256_sllv_epi32(words, _mm256_andnot_si256(slots, top)),
                                       _mm256_cmpeq_epi32(places, within));
      hits |= (uint64_t)_mm256_movemask_ps(_mm256_castsi256_ps(signs)) << part;
    }
    end = list_bits(hits, *row, end);
  }
  return end - map;
}
#endif

#define PROBE_ROWS(type, place)                                                                    \
  _Pragma("GCC unroll 4") for (; i < count; i++) {                                                 \
    uint32_t own = ((const type *)probing.codes)[place] - probing.low,                             \
             has_slot = own < probing.span;                                                        \
    uint32_t slot = (own & (0 - has_slot)) + probing.first_slot;                                   \
    map[kept].integer = i;                                                                         \
    kept += probing.bits[slot / 32] >> slot % 32 & has_slot;                                       \
  }
#define PROBE(type)                                                                                \
  if (at->in[0])                                                                                   \
    PROBE_ROWS(type, rows[i].integer)                                                              \
  else                                                                                             \
    PROBE_ROWS(type, i)                                                                            \
  return (int)kept

VECTORISED_OPERATION(run_probe) {
  const struct probing probing = probing_of(machine, at->probe);
  union word *restrict map = OUTPUT;
  const union word *restrict rows = INPUT(0);
  int width = at->probe->codes->width;
  int64_t i = 0, kept = 0;
#ifdef __x86_64__
  if (!at->in[0] && __builtin_cpu_supports("avx512f"))
    kept = probe_lanes(probing, width, count, map, &i);
  else if (!at->in[0] && probing.span > 0 && __builtin_cpu_supports("avx2") &&
           __builtin_cpu_supports("bmi"))
    kept = probe_half_lanes(probing, width, count, map, &i);
#endif
  switch (width) {
  case 1:
    PROBE(uint8_t);
  case 2:
    PROBE(uint16_t);
  default:
    PROBE(uint32_t);
  }
}
