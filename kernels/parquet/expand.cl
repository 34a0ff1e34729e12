/* Expands snappy and LZ4, a work-group for each page.
 *
 * Both formats are chains, in which a sequence is found through the one before it and copies what
 * those have written. So that no work-item has to follow them alone:
 *
 *   1. Each reads its share of a window of the input as if a sequence began at every byte, and
 * notes where the chain would leave the share. One then finds the true chain, a share at a step.
 *   2. A prefix sum gives each share's place in the output.
 *   3. For a tile of the output, each notes where its bytes come from. A source inside the tile is
 *      replaced by that one's source until none is left, which doubles the reach each round. */
#define WINDOW (GROUP_SIZE * EXPANDED_AN_ITEM)
#define NOWHERE 0xffffffffU

/* Some bytes of the input, and then a copy of earlier output. Places count from the input's start.
 */
struct sequence {
  uint literal, literal_bytes;
  uint distance, copied_bytes;
  uint next;
};

/* One element, which is a literal or a copy. */
INLINE bool snappy_sequence(__global const uchar *input, uint at, uint length,
                            struct sequence *sequence) {
  ulong word = load_word(input + at);
  uint kind = word & 3, count = word >> 2 & 63;
  uint extra = kind == 0 ? (count < 60 ? 0 : count - 59) : kind + (kind == 3);
  ulong number = word >> 8 & (((ulong)1 << 8 * extra) - 1);
  ulong literal_bytes = kind != 0 ? 0 : (extra > 0 ? number : count) + 1;
  sequence->literal = at + 1 + extra;
  sequence->literal_bytes = (uint)literal_bytes;
  sequence->distance = (uint)number | (kind == 1 ? count >> 3 << 8 : 0);
  sequence->copied_bytes = kind == 0 ? 0 : kind == 1 ? 4 + (count & 7) : count + 1;
  sequence->next = sequence->literal + (uint)literal_bytes;
  return sequence->literal + literal_bytes <= length;
}

/* A length of 15 goes on in bytes, up to the first that is not 255. */
INLINE uint lz4_length(__global const uchar *input, uint *at, uint length, uint first) {
  for (uint byte = first == 15 ? 255 : 0; byte == 255 && first <= MOST_PAGE_BYTES; first += byte)
    byte = *at < length ? input[(*at)++] : MOST_PAGE_BYTES;
  return first;
}

/* The last sequence has only a literal. */
INLINE bool lz4_sequence(__global const uchar *input, uint at, uint length,
                         struct sequence *sequence) {
  uint token = input[at++];
  sequence->literal_bytes = lz4_length(input, &at, length, token >> 4);
  sequence->literal = at;
  sequence->next = at += sequence->literal_bytes;
  sequence->copied_bytes = 0;
  if (at + 2 > length)
    return at == length;
  sequence->distance = input[at] | input[at + 1] << 8;
  at += 2;
  sequence->copied_bytes = 4 + lz4_length(input, &at, length, token & 15);
  sequence->next = at;
  return at < length && sequence->copied_bytes <= MOST_PAGE_BYTES;
}

struct input {
  __global const uchar *bytes;
  uint length;
  bool is_snappy;
};

/* Returns how many bytes it stands for. */
INLINE uint read_sequence(const struct input *input, uint at, struct sequence *sequence) {
  if (input->is_snappy ? snappy_sequence(input->bytes, at, input->length, sequence)
                       : lz4_sequence(input->bytes, at, input->length, sequence))
    return sequence->literal_bytes + sequence->copied_bytes;
  sequence->next = NOWHERE;
  return 0;
}

/* Steps 1 and 2 for the window at `at`. Leaves each share's first sequence in `entries`, the end of
 * its output in `ends`, and the sequence after the window in entries[GROUP_SIZE]. */
INLINE void find_sequences(const struct input *input, uint at, __local uint *exits,
                           __local uint *entries, __local ulong *ends) {
  uint item = get_local_id(0), stop = min(at + WINDOW, input->length);
  uint first = at + item * EXPANDED_AN_ITEM, end = min(first + EXPANDED_AN_ITEM, stop);
  struct sequence sequence;
  for (uint place = end; place-- > first;) {
    read_sequence(input, place, &sequence);
    exits[place - at] = sequence.next < end ? exits[sequence.next - at] : sequence.next;
  }
  entries[item] = NOWHERE;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item == 0) {
    uint place = at;
    for (; place < stop; place = exits[place - at])
      entries[(place - at) / EXPANDED_AN_ITEM] = place;
    entries[GROUP_SIZE] = place;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  uint bytes = 0;
  for (uint place = entries[item]; place < end; place = sequence.next)
    bytes += read_sequence(input, place, &sequence);
  add_up(ends, bytes, GROUP_SIZE);
}

/* Notes the sources, as places in the wave, of some bytes of the window's output from `first` on.
 * The page has `written` bytes before those. False if one lies before the page. */
INLINE bool note_sources(const struct input *input, __global const struct wave_page *page,
                         uint written, uint first, __local const uint *entries,
                         __local const ulong *ends, __local uint *sources) {
  uint total = ends[GROUP_SIZE - 1], stored = page->stored, body = page->body;
  uint share = first_above(ends, GROUP_SIZE, first), start = 0, end = share ? ends[share - 1] : 0;
  struct sequence sequence;
  sequence.next = entries[share];
  bool sound = true;
  for (uint i = 0; i < EXPANDED_AN_ITEM; i++) {
    uint place = first + i, source = 0;
    while (place >= end && place < total) {
      start = end;
      end += read_sequence(input, sequence.next, &sequence);
    }
    if (place < total && place - start < sequence.literal_bytes)
      source = stored + sequence.literal + place - start;
    else if (place < total && sequence.distance - 1 < written + place)
      source = body + written + place - sequence.distance;
    else
      sound &= place >= total;
    sources[i] = source;
  }
  return sound;
}

/* The rest of step 3, for the `count` bytes at the place `tile`. *busy_round is the latest round
 * that has left work, and *round counts them. */
INLINE void copy_tile(__global uchar *wave, uint tile, uint count, __local uint *sources,
                      __local uint *busy_round, uint *round) {
  uint item = get_local_id(0), own[EXPANDED_AN_ITEM];
  for (uint i = 0; i < EXPANDED_AN_ITEM; i++)
    own[i] = sources[item + i * GROUP_SIZE];
  do {
    bool busy = false;
    for (uint i = 0; i < EXPANDED_AN_ITEM; i++) {
      if (own[i] >= tile)
        own[i] = sources[own[i] - tile];
      busy |= own[i] >= tile;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = 0; i < EXPANDED_AN_ITEM; i++)
      sources[item + i * GROUP_SIZE] = own[i];
    ++*round;
    if (busy)
      *busy_round = *round;
    barrier(CLK_LOCAL_MEM_FENCE);
  } while (*busy_round == *round);
  for (uint i = 0; i < EXPANDED_AN_ITEM; i++)
    own[i] = wave[own[i]];
  for (uint i = 0; i < EXPANDED_AN_ITEM; i++)
    if (item + i * GROUP_SIZE < count)
      wave[tile + item + i * GROUP_SIZE] = own[i];
}

/* All stored bytes lie before all bodies. */
__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
expand(__global uchar *wave, __global const struct wave_page *pages, __global uint *failed) {
  __local uint sources[WINDOW], entries[GROUP_SIZE + 1], busy_round;
  __local ulong ends[GROUP_SIZE];
  __global const struct wave_page *page = pages + get_group_id(0);
  if (page->codec == PAGE_STORED)
    return;
  struct input input = {wave + page->stored, page->stored_bytes, page->codec == PAGE_SNAPPY};
  __global const uchar *start = input.bytes;
  ulong size = page->body_bytes;
  bool sound = !input.is_snappy || varint_read(&start, start + input.length, &size);
  uint item = get_local_id(0), written = 0, round = 0;
  uint at = sound && size == page->body_bytes ? start - input.bytes : NOWHERE;
  if (item == 0)
    busy_round = 0;
  while (at < input.length) {
    find_sequences(&input, at, sources, entries, ends);
    at = ends[GROUP_SIZE - 1] <= size - written ? entries[GROUP_SIZE] : NOWHERE;
    uint total = at == NOWHERE ? 0 : ends[GROUP_SIZE - 1];
    for (uint first = 0; first < total; first += WINDOW) {
      sound &= note_sources(&input, page, written, first + item * EXPANDED_AN_ITEM, entries, ends,
                            sources + item * EXPANDED_AN_ITEM);
      barrier(CLK_LOCAL_MEM_FENCE);
      copy_tile(wave, page->body + written + first, total - first, sources, &busy_round, &round);
      barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
    written += total;
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (!sound || at == NOWHERE || written != size)
    atomic_or(failed, 1);
}
