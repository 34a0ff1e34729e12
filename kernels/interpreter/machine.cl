/* Runs the instructions for one row. The work-items of a group mostly stand at the same one. */

#define FIELD(n)                                                                                   \
  ((uint)((n) < 4 ? first >> 16 * ((n) % 4) : at[(n) / 4] >> 16 * ((n) % 4)) & 0xFFFF)
#define REGISTER(name)                                                                             \
  q->registers[((name) & (OWN_REGISTER - 1)) + ((name)&OWN_REGISTER ? ITEM_IN_GROUP : 0)]
#define INPUT(n) REGISTER(FIELD(2 + (n)))
#define JUMP next = q->code + FIELD(1)

#define I(n) ((n) == 0 ? a : (n) == 1 ? b : INPUT(n))
#define K(n) I(n)
#define R(n) real_of_bits(I(n))
#define A(n) ((__global const void *)(size_t)I(n))
#define FROM_integer(value) (long)(value)
#define FROM_real(value) real_bits(value)

#define COMPUTE(name, kind, expression)                                                            \
  case OPCODE_##name:                                                                              \
    result = FROM_##kind(expression);                                                              \
    break;

/* Where a row's words go. */
struct place {
  int cell, slot;
  __global ulong *words;
};

/* False if the row has no place. `a` and `b` are a join table's slot and row, or a dense cell. */
INLINE int open_sink(const struct query *q, struct sink *sink, struct place *place,
                     const ulong *key, long a, long b) {
#if IN_ORDER
  return (place->words = sink_add(q, sink)) != 0;
#elif GROUPS
  if ((place->cell = KEY_WORDS ? cell_for(q, key) : a) < 0)
    return 0;
  place->slot = slot_for(q, sink, place->cell);
  return 1;
#else
  sink_add(q, sink, a, b);
  return 1;
#endif
}

INLINE void add_to_sink(const struct query *q, struct sink *sink, const struct place *place,
                        int word, long value) {
#if IN_ORDER
  place->words[word] = value;
#elif GROUPS
  merge_word(q, sink, place->cell, place->slot, word, value);
#endif
}

INLINE void consume(const struct query *q, struct sink *sink, const int row) {
  ulong key[MOST_KEY_WORDS];
  struct place place;
  REGISTER(q->row_register) = row;
  __global const ulong *next = q->code;
  for (int goes_on = !q->pace->halted; goes_on;) {
    __global const ulong *at = next;
    const ulong first = *at;
    const long a = INPUT(0), b = INPUT(1);
    const uint opcode = first & 0xFF;
    next += first >> 8 & 0xFF;
    if (opcode < OPERATION_COUNT) {
      long result = 0;
      switch (opcode) { OPERATIONS(COMPUTE) }
      REGISTER(FIELD(1)) = result;
      continue;
    }
    switch (opcode) {
    case OPCODE_FILTER:
      if (a)
        break;
      /* fall through */
    case OPCODE_JUMP:
      JUMP;
      break;
    case OPCODE_LOOP: /* the link, the least that is one, the chains, the row, and `present` */
      if (a < b) {
        JUMP;
        break;
      }
      goes_on = may_step(q);
      INPUT(0) = a ? (long)((__global const uint *)A(2))[a - 1] : -1;
      INPUT(3) = a - (a != 0);
      INPUT(4) = a != 0;
      break;
    case OPCODE_LEFT_FILTER: /* the condition, `present`, and whether a row has matched */
      if (b ? !a : I(2))
        JUMP;
      else
        INPUT(2) = 1;
      break;
    case OPCODE_KEY:
      key[FIELD(1)] = a;
      break;
    case OPCODE_FIND:
      REGISTER(FIELD(1)) = cell_find(A(0), K(1), K(2), key, K(3));
      break;
    case OPCODE_OPEN_SINK:
      if (!open_sink(q, sink, &place, key, a, b))
        JUMP;
      break;
    case OPCODE_ADD_TO_SINK:
      add_to_sink(q, sink, &place, FIELD(1), a);
      break;
    default:
      goes_on = 0;
    }
  }
}
