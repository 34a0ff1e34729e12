/* What the kernels over sheets share. All but radix.cl are C as well; see sheet/step.h.
 *
 * A step lists its parameters as NAME_PARAMETERS, and finds them in `t`. A STEP takes its rows in
 * any order. A RANGE_STEP takes consecutive ones, from a multiple of `stretch.size`. */

#define NO_ROW 0xFFFFFFFFU /* in a list of rows, it stands for a row of NULLs */

/* SQLite's. */
#define TYPE_INTEGER 1
#define TYPE_FLOAT 2
#define TYPE_NULL 5

struct stretch {
  long first, end, stride;
  long number, size, rows; /* of a range: its place, the most that one has, and those of all */
};

enum view_kind {
  VIEW_INTEGER, /* these three are the layouts of column/layout.h */
  VIEW_DECIMAL,
  VIEW_DOUBLE,
  VIEW_CODES,  /* of other values */
  VIEW_NUMBERS /* no codes, but integers and the bits of reals */
};

/* A column of a sheet. Without `types`, a number has `type`, or is a real if it is not whole. */
struct view {
  __global const uchar *words, *types;
  long width, kind, base, power, type;
};

#define ARRAY_MEMBER(type, name) __global type *name;
#define NUMBER_MEMBER(name) long name;
#define VIEW_MEMBER(name) struct view name;
#define STEP_STRUCT(name)                                                                          \
  struct name {                                                                                    \
    name##_PARAMETERS(ARRAY_MEMBER, NUMBER_MEMBER, VIEW_MEMBER)                                    \
  }
#define STEP_BODY(name) INLINE void do_##name(const struct name t, const struct stretch stretch)

#ifndef AS_C
#define ARRAY_PARAMETER(type, name) __global type *name,
#define NUMBER_PARAMETER(name) long name,
#define VIEW_PARAMETER(name)                                                                       \
  __global const uchar *name##_words, __global const uchar *name##_types, long name##_width,       \
      long name##_kind, long name##_base, long name##_power, long name##_type,
#define ARRAY_VALUE(type, name) name,
#define NUMBER_VALUE(name) name,
#define VIEW_VALUE(name)                                                                           \
  {name##_words, name##_types, name##_width, name##_kind, name##_base, name##_power, name##_type},

/* A STEP is given a `range_rows` of 0. */
#define STEP(name)                                                                                 \
  STEP_STRUCT(name);                                                                               \
  STEP_BODY(name);                                                                                 \
  __kernel void name(                                                                              \
      name##_PARAMETERS(ARRAY_PARAMETER, NUMBER_PARAMETER, VIEW_PARAMETER) long all_rows,          \
      long range_rows) {                                                                           \
    const struct name t = {name##_PARAMETERS(ARRAY_VALUE, NUMBER_VALUE, VIEW_VALUE)};              \
    const long size = range_rows, items = get_global_size(0);                                      \
    for (long item = get_global_id(0); size ? item * size < all_rows : item < items;               \
         item += items) {                                                                          \
      const struct stretch stretch = {size ? item * size : item,                                   \
                                      size ? min(item * size + size, all_rows) : all_rows,         \
                                      size ? 1 : items,                                            \
                                      item,                                                        \
                                      size,                                                        \
                                      all_rows};                                                   \
      do_##name(t, stretch);                                                                       \
    }                                                                                              \
  }                                                                                                \
  STEP_BODY(name)
#define RANGE_STEP STEP
#define EACH_ROW(row) for (long row = stretch.first; row < stretch.end; row += stretch.stride)
#endif

INLINE ulong word_at(__global const uchar *words, long width, long row) {
  return width == 1   ? words[row]
         : width == 2 ? ((__global const ushort *)words)[row]
         : width == 4 ? ((__global const uint *)words)[row]
                      : ((__global const ulong *)words)[row];
}

INLINE void put_word(__global uchar *words, long width, long row, ulong word) {
  if (width == 1)
    words[row] = word;
  else if (width == 2)
    ((__global ushort *)words)[row] = word;
  else if (width == 4)
    ((__global uint *)words)[row] = word;
  else
    ((__global ulong *)words)[row] = word;
}

/* What a step tells the host starts at zero and combines by maximum; see site_ask(). */
INLINE void answer(__global ulong *answers, int which, ulong word) {
  volatile __global ulong *target = answers + which;
  for (ulong seen = PEEK(target), was; seen < word; seen = was)
    if ((was = atom_cmpxchg(target, seen, word)) == seen)
      break;
}

INLINE ulong code_at(const struct view view, long row) {
  return word_at(view.words, view.width, row);
}

/* These two are for a row that has a number, and the first for one that is no real. */
INLINE long integer_at(const struct view view, long row) {
  return (long)(code_at(view, row) + (ulong)view.base);
}

INLINE double real_at(const struct view view, long row) {
  if (view.kind == VIEW_DOUBLE)
    return real_from_code((long)code_at(view, row));
  const long word = integer_at(view, row);
  if (view.kind == VIEW_DECIMAL)
    return (double)word / as_double(view.power);
  const long type = view.types ? view.types[row] : view.type;
  return type == TYPE_FLOAT ? as_double(word) : (double)word;
}

INLINE int type_at(const struct view view, long row) {
  if (view.types)
    return view.types[row];
  if (view.kind != VIEW_NUMBERS && code_at(view, row) == 0)
    return TYPE_NULL;
  const int has_reals = view.kind == VIEW_DECIMAL || view.kind == VIEW_DOUBLE;
  return has_reals && view.type == TYPE_INTEGER && !real_is_whole(real_at(view, row))
             ? TYPE_FLOAT
             : (int)view.type;
}

/* The integer, or the bits of the real, in a row of that type. */
INLINE long bits_at(const struct view view, long row, int type) {
  if (view.kind == VIEW_INTEGER || view.kind == VIEW_NUMBERS)
    return integer_at(view, row);
  return type == TYPE_INTEGER ? (long)real_at(view, row) : as_long(real_at(view, row));
}

/* A number that orders codes as their values, where `ranks` has that of each code if there is such
 * a table. Otherwise only -0.0 needs another. */
INLINE ulong rank_at(const struct view view, __global const uint *ranks, long row) {
  const ulong code = code_at(view, row);
  return ranks ? ranks[code] : code + (view.kind == VIEW_DOUBLE && code == LONG_MAX);
}
