/* Turns expanded pages into a layout's codes, a work-group for each page.
 *
 * Levels and all encodings are read as runs, in which a number is a base plus some packed bits. One
 * work-item lists the runs by their headers, and then each takes a number at a time. Deltas are
 * added up to values, and levels to the place of each value. */
struct run {
  ulong base;
  uint packed, width;
};

struct stream {
  bool has_deltas;
  struct hybrid_decoder hybrid;
  struct delta_decoder deltas;
};

/* Starts on the page's levels or on its values. */
INLINE bool stream_start(struct stream *stream, __global const uchar *wave,
                         const struct wave_page *page, bool levels) {
  __global const uchar *at = wave + page->body, *end = at + page->body_bytes;
  struct hybrid_decoder *hybrid = &stream->hybrid;
  stream->has_deltas = !levels && page->values == VALUES_DELTAS;
  hybrid_start(hybrid, wave + page->apart, wave + page->apart + page->apart_bytes, 1);
  if (page->levels == LEVELS_IN_BODY && !hybrid_start_measured(hybrid, &at, end, 1))
    return false;
  if (levels)
    return true;
  if (page->values == VALUES_INDEXES)
    return hybrid_start_indexes(hybrid, at, end);
  if (page->values == VALUES_BOOLEAN_RUNS)
    return hybrid_start_measured(hybrid, &at, end, 1);
  hybrid_start_packed(hybrid, at, end, page->bits, RUN_PACKED);
  return !stream->has_deltas || delta_start(&stream->deltas, at, end);
}

/* Returns its length, which is 0 if there is none. */
INLINE ulong next_run(struct stream *stream, __global const uchar *wave, __local struct run *run) {
  if (stream->has_deltas) {
    struct delta_decoder *deltas = &stream->deltas;
    if (deltas->started && !delta_next_miniblock(deltas))
      return 0;
    ulong length = smaller(deltas->left, deltas->started ? deltas->miniblock_length : 1);
    run->base = deltas->started ? deltas->least : deltas->last;
    run->packed = deltas->packed - wave;
    run->width = deltas->started ? deltas->width : 0;
    deltas->started = true;
    deltas->left -= length;
    return length;
  }
  struct hybrid_decoder *hybrid = &stream->hybrid;
  while (hybrid->done == hybrid->length)
    if (!hybrid_next_run(hybrid))
      return 0;
  run->base = hybrid->kind == RUN_REPEATED ? hybrid->repeated : 0;
  run->packed = hybrid->packed - wave;
  run->width = hybrid->kind == RUN_REPEATED ? 0 : hybrid->width;
  return hybrid->done = hybrid->length;
}

/* Lists runs from the number `first` on, until they reach `count`. Returns how many. */
INLINE uint list_runs(struct stream *stream, __global const uchar *wave, uint first, uint count,
                      __local struct run *runs, __local ulong *ends) {
  uint listed = 0;
  for (ulong length; listed < GROUP_SIZE && first < count; listed++) {
    if (!(length = next_run(stream, wave, &runs[listed])))
      return 0;
    ends[listed] = first = smaller(first + length, count);
  }
  return listed;
}

/* By its bits, as a device may lack doubles or flush the smallest floats to zero. */
INLINE ulong widen_float(uint bits) {
  uint exponent = bits >> 23 & 0xff, fraction = bits & 0x7fffff;
  uint shift = exponent == 0 ? clz(fraction) - 8 : 0;
  ulong wide = exponent == 0xff ? 0x7ff : exponent ? exponent + 896 : fraction ? 897 - shift : 0;
  return (ulong)(bits >> 31) << 63 | wide << 52 | (ulong)(fraction << shift & 0x7fffff) << 29;
}

/* As column/layout.h defines it. A NaN gets one that no statistics allow. */
INLINE ulong code_of(ulong number, uint form, uint bits, ulong base) {
  if (form == WORD_FLOAT || form == WORD_DOUBLE) {
    number = form == WORD_FLOAT ? widen_float(number) : number;
    return number >> 63 ? ~number : number | (ulong)1 << 63;
  }
  ulong high =
      form == WORD_BIG_ENDIAN ? as_ulong(as_uchar8(number).s76543210) : number << (64 - bits);
  return (form == WORD_UNSIGNED ? high >> (64 - bits) : (ulong)((long)high >> (64 - bits))) - base;
}

/* Where codes go. */
struct target {
  __global uchar *codes;
  ulong rows, width, base;
};

/* For the page's entry `index`, which is its value `rank` if the level is 1. */
INLINE bool put_level(__global uchar *wave, const struct wave_page *page,
                      const struct target *target, uint index, ulong level, uint rank) {
  ulong row = page->first_row + index;
  if (level == 1 && page->map && rank <= index) /* as it is unless a level was too high */
    ((__global uint *)(wave + page->map))[rank] = index;
  if (level == 0 && row < target->rows)
    write_code(target->codes, target->width, row, 0);
  return level == 1 || (level == 0 && page->map && (page->nullable || row >= target->rows));
}

INLINE bool put_value(__global uchar *wave, const struct wave_page *page,
                      const struct target *target, uint index, ulong number) {
  ulong code = page->values != VALUES_INDEXES
                   ? code_of(number, page->form, page->bits, target->base)
               : number < page->table_count ? read_code(wave + page->table, target->width, number)
                                            : 0;
  bool allowed = code >= page->low && code <= page->high;
  if (page->is_dictionary) {
    write_code(wave + page->table, target->width, index, allowed ? code : 0);
    return true;
  }
  bool is_mapped = page->present < page->entries;
  ulong row = page->first_row + (is_mapped ? ((__global uint *)(wave + page->map))[index] : index);
  if (row < target->rows)
    write_code(target->codes, target->width, row, code);
  return allowed || row >= target->rows;
}

/* The first of two launches `prepares`: it takes the dictionaries, and the other pages' levels. */
__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
decode(__global uchar *wave, __global struct wave_page *pages, __global uint *failed,
       __global uchar *codes, ulong rows, ulong width, ulong base, ulong prepares) {
  __local struct run runs[GROUP_SIZE];
  __local ulong ends[GROUP_SIZE], sums[GROUP_SIZE];
  __local uint run_count;
  struct wave_page page = pages[get_group_id(0)];
  struct target target = {codes, rows, width, base};
  struct stream stream;
  bool levels = prepares && !page.is_dictionary;
  uint item = get_local_id(0), count = prepares || !page.is_dictionary ? page.present : 0;
  bool started = stream_start(&stream, wave, &page, levels), sound = true;
  if (levels && (page.levels == LEVELS_NONE || (started && hybrid_pass(&stream.hybrid, 1, count))))
    count = 0;
  uint summed = levels || stream.has_deltas ? GROUP_SIZE : 1, done = 0;
  ulong total = 0;
  for (uint listed = started; listed > 0 && done < count;) {
    if (item == 0)
      run_count = list_runs(&stream, wave, done, count, runs, ends);
    barrier(CLK_LOCAL_MEM_FENCE);
    listed = run_count;
    uint end = listed > 0 ? ends[listed - 1] : done;
    for (uint tile = done; tile < end; tile += GROUP_SIZE) {
      uint index = tile + item;
      ulong number = 0;
      if (index < end) {
        uint run = first_above(ends, listed, index), first = run > 0 ? ends[run - 1] : done;
        number =
            runs[run].base + packed_word(wave + runs[run].packed, index - first, runs[run].width);
      }
      add_up(sums, number, summed);
      ulong sum = total + sums[item];
      total += sums[GROUP_SIZE - 1];
      if (index < end)
        sound &= levels ? put_level(wave, &page, &target, index, number, sum - 1)
                        : put_value(wave, &page, &target, index, stream.has_deltas ? sum : number);
      barrier(CLK_LOCAL_MEM_FENCE);
    }
    done = end;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  }
  if (!sound || done < count)
    atomic_or(failed, 1);
  if (levels && item == 0 && done > 0 && page.map)
    pages[get_group_id(0)].present = smaller(total, count);
}
