#include "plan/scalar/domain.h"

#include "column/decimal.h"
#include "column/dictionary.h"
#include "column/value_set.h"
#include "plan/core/input.h"
#include "plan/scalar/derive.h"
#include "plan/scalar/evaluate.h"
#include "plan/scalar/scalar.h"

#include <stdlib.h>

enum {
  LEAST_DOMAIN_LIMIT = 1 << 16,
  MOST_DOMAIN_LIMIT = 1 << 22,
  MOST_COLLATED = 1024, /* by SQLite, under NOCASE */
  ROWS_A_VALUE = 5,     /* with fewer, SQLite is as quick over the rows themselves */
  /* A column with a wider range is cheaper to list by the values that it really holds. */
  NARROW_RANGE = 256
};

#define BYTES_TYPES (1U << SQLITE_TEXT | 1U << SQLITE_BLOB)
#define NUMBER_TYPES (1U << SQLITE_INTEGER | 1U << SQLITE_FLOAT)

int64_t domain_limit(const struct planner *planner) {
  int64_t limit = planner->largest_input + 1;
  if (planner->request.connection->offload == OFFLOAD_AUTO)
    limit /= ROWS_A_VALUE;
  return limit < LEAST_DOMAIN_LIMIT  ? LEAST_DOMAIN_LIMIT
         : limit > MOST_DOMAIN_LIMIT ? MOST_DOMAIN_LIMIT
                                     : limit;
}

/* `values` begins with NULL and is in order. */
static const struct layout *dictionary_of(struct planner *planner, const struct value *values,
                                          int64_t count) {
  struct layout *layout = ARENA_NEW(planner->arena, struct layout);
  *layout = (struct layout){.kind = LAYOUT_DICTIONARY,
                            .width = width_for((uint64_t)count - 1),
                            .nullable = true,
                            .low = 1,
                            .high = (uint64_t)count - 1,
                            .values = values};
  for (int64_t i = 0; i < count; i++)
    layout->types |= 1U << values[i].type;
  return layout;
}

static const struct term *coded(struct planner *planner, const struct layout *layout,
                                struct node *code, struct node *null) {
  return term_keep(planner,
                   (struct term){.kind = TERM_CODE, .layout = layout, .code = code, .null = null});
}

static const struct term *list_range(struct planner *planner, const struct term *term) {
  struct nodes *nodes = planner->nodes;
  const struct layout *layout = term->layout;
  int64_t count = (int64_t)layout_code_count(layout);
  struct value *values = arena_array(planner->arena, (size_t)count + 1, sizeof *values);
  values[0] = value_null();
  for (int64_t i = 0; i < count; i++)
    values[i + 1] = layout_value(layout, layout->low + (uint64_t)i);
  struct node *code = node_offset(nodes, term->code, (int64_t)(1 - layout->low));
  code = node_when(nodes, node_not(nodes, term->null), code);
  code = node_binary(nodes, OP_CLAMP, code, node_argument(nodes, count));
  return coded(planner, dictionary_of(planner, values, count + 1), code, term->null);
}

bool domain_is_listable(struct planner *planner, const struct term *term) {
  if (term->kind != TERM_NUMBER || term->constant || term->input)
    return true;
  term = term_with_code(planner, term);
  return term->code && layout_code_count(term->layout) < (uint64_t)domain_limit(planner);
}

/* The same values as a text that kernels compute, from a table. */
static const struct term *from_origin(struct planner *planner, const struct term *text) {
  if (text->choice.count == 0)
    return tabulate(planner, text->origin, NULL);
  const struct term *whole = text->origin ? tabulate_natively(planner, text->origin, false) : NULL;
  return whole ? whole : choice_coded(planner, text->choice);
}

const struct term *domain_code(struct planner *planner, const struct term *term) {
  if (term->kind == TERM_CODE)
    return term;
  if (term->span.at)
    return domain_code(planner, from_origin(planner, term));
  if (term->constant) {
    bool null = term->constant->type == SQLITE_NULL;
    const struct layout *layout = dictionary_of(planner, term->constant - 1, null ? 1 : 2);
    return coded(planner, layout, null ? planner->zero : planner->one, term->null);
  }
  if (!domain_is_listable(planner, term))
    DECLINE(planner, "a computed number has too many possible values to list");
  term = term_with_code(planner, term);
  uint64_t count = term->code ? layout_code_count(term->layout) : UINT64_MAX;
  if (term->input && (count > NARROW_RANGE || term->layout->kind == LAYOUT_DOUBLE)) {
    if (term->input->relation->table)
      planner_pay(planner, layout_seconds_to_open(term->input->source, term->column, true),
                  "making a dictionary");
    return input_column(planner, term->input, term->column, FORM_DICTIONARY);
  }
  return list_range(planner, term);
}

static int compare_values(const void *a, const void *b) {
  return value_compare_exactly(a, b);
}

static void free_set(void *set) {
  value_set_free(set);
}

/* The dictionary of `values`, and in `codes` the code of each. */
static const struct layout *encode(struct planner *planner, const struct value *values,
                                   int64_t count, uint64_t *codes) {
  struct arena *arena = planner->arena;
  struct value_set *set = ARENA_NEW(arena, struct value_set);
  arena_defer(arena, free_set, set);
  for (int64_t i = 0; i < count; i++) {
    uint32_t number = 0;
    if (values[i].type != SQLITE_NULL && value_set_add(set, &values[i], &number) != SQLITE_OK)
      arena_check(arena, error_no_memory(arena->error));
    codes[i] = number;
  }
  struct value *sorted = arena_array(arena, (size_t)set->count + 1, sizeof *sorted);
  sorted[0] = value_null();
  for (uint32_t i = 0; i < set->count; i++)
    sorted[i + 1] = set->values[i];
  qsort(sorted + 1, set->count, sizeof *sorted, compare_values);
  uint32_t *places = arena_array(arena, set->count, sizeof *places);
  for (uint32_t code = 1; code <= set->count; code++)
    places[value_set_find(set, &sorted[code])] = code;
  for (int64_t i = 0; i < count; i++)
    codes[i] = values[i].type == SQLITE_NULL ? 0 : places[codes[i]];
  return dictionary_of(planner, sorted, (int64_t)set->count + 1);
}

static uint64_t *new_numbers(struct planner *planner, int64_t count) {
  return arena_array(planner->arena, (size_t)count, sizeof(uint64_t));
}

/* Whether values[index] has this type. */
static struct node *lookup_type(struct planner *planner, struct node *index,
                                const struct value *values, int64_t count, int type) {
  uint64_t *flags = new_numbers(planner, count);
  int64_t found = 0;
  for (int64_t i = 0; i < count; i++) {
    flags[i] = values[i].type == type;
    found += (int64_t)flags[i];
  }
  if (type == SQLITE_NULL && found == 1 && flags[0])
    return node_is_zero(planner->nodes, index);
  return found ? planner_lookup(planner, index, flags, (size_t)count, 1) : planner->zero;
}

static void lookup_integers(struct planner *planner, struct node *index, const struct value *values,
                            int64_t count, struct term *term) {
  term->low = INT64_MAX;
  term->high = INT64_MIN;
  for (int64_t i = 0; i < count; i++) {
    if (values[i].type != SQLITE_INTEGER)
      continue;
    term->low = values[i].integer < term->low ? values[i].integer : term->low;
    term->high = values[i].integer > term->high ? values[i].integer : term->high;
  }
  if (term->low > term->high)
    term->low = term->high = 0;
  /* Every condition gets the same shape, even one that holds for all values or for none. */
  bool condition = term->low >= 0 && term->high <= 1;
  if (condition) {
    term->low = 0;
    term->high = 1;
  }
  uint64_t *numbers = new_numbers(planner, count);
  double nonzero = 0.5;
  for (int64_t i = 0; i < count; i++) {
    if (values[i].type == SQLITE_INTEGER)
      numbers[i] = (uint64_t)values[i].integer - (uint64_t)term->low;
    nonzero += numbers[i] != 0;
  }
  struct node *read = planner_lookup(planner, index, numbers, (size_t)count,
                                     (uint64_t)term->high - (uint64_t)term->low);
  read->chance = nonzero / (double)(count + 1);
  term->integer = condition ? read : node_offset(planner->nodes, read, term->low);
  term->truth = condition ? read : NULL;
}

static void lookup_reals(struct planner *planner, struct node *index, const struct value *values,
                         int64_t count, struct term *term) {
  void *content;
  struct array *table = planner_table(planner, sizeof(double), (size_t)count, &content);
  table->real = true;
  term->interval = (struct interval){INFINITY, -INFINITY, INFINITY};
  for (int64_t i = 0; i < count; i++) {
    if (values[i].type != SQLITE_FLOAT)
      continue;
    double real = values[i].real;
    ((double *)content)[i] = real;
    term->interval = interval_union(
        term->interval, (struct interval){real, real, real == 0 ? INFINITY : fabs(real)});
  }
  term->real = node_load(planner->nodes, table, index, 0);
}

/* The values as integers if each real among them is whole, as text that is no number gives; else
 * NULL. */
static struct value *as_integers(struct planner *planner, const struct value *values,
                                 int64_t count) {
  struct value *integers = arena_array(planner->arena, (size_t)count, sizeof *integers);
  for (int64_t i = 0; i < count; i++) {
    integers[i] = values[i];
    if (values[i].type == SQLITE_NULL)
      continue;
    if (!decimal_from_real(number_as_real(&values[i]), 0, &integers[i].integer))
      return NULL;
    integers[i].type = SQLITE_INTEGER;
  }
  return integers;
}

/* One table serves integers and reals, and they are added up as integers. */
static void lookup_whole_reals(struct planner *planner, struct node *index,
                               const struct value *integers, int64_t count, struct term *term) {
  lookup_integers(planner, index, integers, count, term);
  term->truth = NULL;
  term->decimal.digits = term_integer(planner, term->integer, term->null, term->low, term->high);
  term->real = node_to_double(planner->nodes, term->integer);
  term->interval = (struct interval){(double)term->low, (double)term->high, 1};
}

const struct term *domain_lookup(struct planner *planner, struct node *index,
                                 const struct value *values, int64_t count) {
  unsigned types = 0;
  for (int64_t i = 0; i < count; i++)
    types |= 1U << values[i].type;
  if (types & BYTES_TYPES) {
    uint64_t *codes = new_numbers(planner, count);
    const struct layout *layout = encode(planner, values, count, codes);
    struct node *code = planner_lookup(planner, index, codes, (size_t)count, layout->high);
    return term_from_code(planner, layout, code, types & 1U << SQLITE_NULL);
  }
  struct term term = {.null = lookup_type(planner, index, values, count, SQLITE_NULL)};
  term.null->chance = node_is(term.null, 0) ? term.null->chance : 0.01;
  bool has_reals = types & 1U << SQLITE_FLOAT, has_integers = types & 1U << SQLITE_INTEGER;
  const struct value *whole =
      has_reals && has_integers ? as_integers(planner, values, count) : NULL;
  if (whole)
    lookup_whole_reals(planner, index, whole, count, &term);
  if (!whole && has_reals)
    lookup_reals(planner, index, values, count, &term);
  if (!whole && (has_integers || !has_reals))
    lookup_integers(planner, index, values, count, &term);
  if (term.integer && term.real) {
    term.is_real = lookup_type(planner, index, values, count, SQLITE_FLOAT);
    term.truth = NULL;
  }
  return term_keep(planner, term);
}

static int64_t value_count(const struct term *term) {
  return (int64_t)term->layout->high + 1;
}

static void check_size(struct planner *planner, const struct term *term) {
  if (value_count(term) > domain_limit(planner))
    DECLINE(planner, "a column has too many distinct values for SQLite to convert or collate each");
}

static struct axis axis_of(struct planner *planner, const struct term *term) {
  check_size(planner, term);
  return (struct axis){term->layout->values, value_count(term), {.affinity = AFFINITY_BLOB}};
}

/* Whether SQLite would take long to sort the values under a collation that has a native key. */
static bool ranks_without_case(struct planner *planner, const struct term **terms, int count,
                               const char *collation) {
  int64_t total = 0;
  for (int i = 0; i < count; i++)
    total += value_count(terms[i]);
  return total > MOST_COLLATED && evaluate_is_nocase(planner, collation);
}

static const struct term *without_case(struct planner *planner, const struct term *term) {
  struct recipe key = {formula_of_native(planner->arena, &native_nocase_key), .sql = "NOCASE"};
  struct term folded = *domain_code(planner, derive(planner, key, term));
  folded.null = term->null;
  return term_keep(planner, folded);
}

static const struct term *sign_without_case(struct planner *planner, const struct term *term,
                                            const struct value *constant) {
  struct nodes *nodes = planner->nodes;
  const struct term *key = without_case(planner, term);
  struct value wanted = formula_apply(
      planner->arena, formula_of_native(planner->arena, &native_nocase_key), *constant);
  int64_t below = (int64_t)layout_count_below(key->layout, &wanted, false);
  int64_t through = (int64_t)layout_count_below(key->layout, &wanted, true);
  struct node *sign = node_binary(
      nodes, OP_SUBTRACT, node_binary(nodes, OP_LESS, node_argument(nodes, through), key->code),
      node_binary(nodes, OP_LESS, key->code, node_argument(nodes, below + 1)));
  return term_integer(planner, sign, term->null, -1, 1);
}

const struct term *domain_sign(struct planner *planner, const struct term *term,
                               const struct value *constant, const char *collation) {
  term = domain_code(planner, term);
  if (ranks_without_case(planner, &term, 1, collation))
    return sign_without_case(planner, term, constant);
  const struct axis axes[] = {axis_of(planner, term), {constant, 1, {.affinity = AFFINITY_BLOB}}};
  const char *sql =
      arena_printf(planner->arena, "iif(c0 < c1 COLLATE \"%w\", -1, c0 IS NOT c1 COLLATE \"%w\")",
                   collation, collation);
  return domain_lookup(planner, term->code, evaluate_over(planner, sql, axes, 2), axes[0].count);
}

static const struct term *mapped(struct planner *planner, const struct term *term,
                                 const struct value *results) {
  if (term->code->op == OP_CONSTANT)
    return term_constant(planner, results[term->code->low]);
  return domain_lookup(planner, term->code, results, value_count(term));
}

const struct term *domain_map(struct planner *planner, const struct term *term,
                              const char *expression) {
  term = domain_code(planner, term);
  struct axis axis = axis_of(planner, term);
  return mapped(planner, term, evaluate_over(planner, expression, &axis, 1));
}

/* Turns text such as 12 or -7 into that integer. False if the value is other text, or a blob. */
static bool read_plain_number(struct value *value) {
  enum {
    MOST_DIGITS = 18
  };
  if (value->type != SQLITE_TEXT)
    return value->type != SQLITE_BLOB;
  uint32_t first = value->length > 0 && value->bytes[0] == '-';
  if (value->length == first || value->length - first > MOST_DIGITS)
    return false;
  int64_t integer = 0;
  for (uint32_t i = first; i < value->length; i++) {
    if (value->bytes[i] < '0' || value->bytes[i] > '9')
      return false;
    integer = integer * 10 + (value->bytes[i] - '0');
  }
  *value = value_integer(first ? -integer : integer);
  return true;
}

const struct term *domain_convert(struct planner *planner, const struct term *term,
                                  const char *expression) {
  term = domain_code(planner, term);
  struct axis all = axis_of(planner, term), hard = all;
  struct value *results = arena_array(planner->arena, (size_t)all.count, sizeof *results);
  struct value *asked = arena_array(planner->arena, (size_t)all.count, sizeof *asked);
  hard.values = asked;
  hard.count = 0;
  for (int64_t i = 0; i < all.count; i++) {
    results[i] = all.values[i];
    if (!read_plain_number(&results[i]))
      asked[hard.count++] = results[i];
  }
  const struct value *answer = hard.count ? evaluate_over(planner, expression, &hard, 1) : NULL;
  for (int64_t i = 0; answer && i < all.count; i++)
    if (value_has_bytes(&results[i]))
      results[i] = *answer++;
  return mapped(planner, term, results);
}

const struct term *domain_numbers(struct planner *planner, const struct term *term) {
  if (!(term->layout->types & NUMBER_TYPES))
    return term_constant(planner, value_null());
  struct value *values = arena_array(planner->arena, (size_t)value_count(term), sizeof *values);
  for (int64_t i = 0; i < value_count(term); i++)
    values[i] = value_is_number(&term->layout->values[i]) ? term->layout->values[i] : value_null();
  return domain_lookup(planner, term->code, values, value_count(term));
}

struct node *domain_has_bytes(struct planner *planner, const struct term *term) {
  if (!(term->layout->types & BYTES_TYPES))
    return planner->zero;
  struct value least_text = value_text("", 0);
  uint64_t numbers = layout_count_below(term->layout, &least_text, false);
  return node_binary(planner->nodes, OP_LESS, node_argument(planner->nodes, (int64_t)numbers),
                     term->code);
}

static struct value *concatenate(struct planner *planner, const struct term **terms, int count,
                                 int64_t *total) {
  *total = 0;
  for (int i = 0; i < count; i++)
    *total += value_count(terms[i]);
  struct value *values = arena_array(planner->arena, (size_t)*total, sizeof *values);
  struct value *next = values;
  for (int i = 0; i < count; i++)
    for (int64_t code = 0; code < value_count(terms[i]); code++)
      *next++ = terms[i]->layout->values[code];
  return values;
}

static struct node *recode(struct planner *planner, const struct term *term, const uint64_t *codes,
                           uint64_t high) {
  if (term->code->op != OP_CONSTANT)
    return planner_lookup(planner, term->code, codes, (size_t)value_count(term), high);
  struct node *code = node_mutable_argument(planner->nodes, 0, (int64_t)high);
  code->bits = codes[term->code->low];
  return code;
}

/* The first code whose value is not below this one. */
static uint64_t place_in(const struct layout *dictionary, const struct value *value) {
  uint64_t place = layout_count_below(dictionary, value, false) + (value->type != SQLITE_NULL);
  while (place <= dictionary->high && value_compare_exactly(&dictionary->values[place], value) < 0)
    place++;
  return place;
}

/* A dictionary with the values of another, and in `codes` where its own went; or itself. */
static const struct layout *merged(struct planner *planner, const struct layout *dictionary,
                                   const struct layout *other, uint64_t **codes) {
  struct value *values = NULL;
  uint64_t count = 0, copied = 0;
  for (uint64_t code = 1; code <= other->high + 1; code++) {
    const struct value *value = code <= other->high ? &other->values[code] : NULL;
    uint64_t place = value ? place_in(dictionary, value) : dictionary->high + 1;
    if (value ? place <= dictionary->high &&
                    value_compare_exactly(&dictionary->values[place], value) == 0
              : !values)
      continue;
    if (!values) {
      values = arena_array(planner->arena, dictionary->high + other->high + 1, sizeof *values);
      *codes = new_numbers(planner, (int64_t)dictionary->high + 1);
    }
    for (; copied < place; copied++) {
      (*codes)[copied] = count;
      values[count++] = dictionary->values[copied];
    }
    if (value)
      values[count++] = *value;
  }
  return values ? dictionary_of(planner, values, (int64_t)count) : dictionary;
}

static bool have_same_values(const struct layout *a, const struct layout *b) {
  return a->values == b->values && a->high == b->high;
}

/* The largest dictionary often has all the values already, and then keeps its codes. */
void domain_unite(struct planner *planner, const struct term **terms, int count) {
  for (int i = 0; i < count; i++)
    terms[i] = domain_code(planner, terms[i]);
  const struct layout *largest = terms[0]->layout;
  for (int i = 1; i < count; i++)
    largest = terms[i]->layout->high > largest->high ? terms[i]->layout : largest;
  const struct term **others = NULL;
  int other_count = 0;
  for (int i = 0; i < count; i++)
    if (!have_same_values(terms[i]->layout, largest))
      ARENA_PUSH(planner->arena, others, other_count, terms[i]);
  int64_t total;
  const struct value *values = concatenate(planner, others, other_count, &total);
  uint64_t *codes = new_numbers(planner, total), *moved = NULL;
  const struct layout *layout =
      merged(planner, largest, encode(planner, values, total, codes), &moved);
  for (int64_t i = 0; i < total; i++)
    codes[i] = place_in(layout, &values[i]);
  for (int i = 0; i < count; i++) {
    const struct term *term = terms[i];
    bool is_largest = have_same_values(term->layout, largest);
    const uint64_t *own = is_largest ? moved : codes;
    codes += is_largest ? 0 : value_count(term);
    terms[i] = coded(planner, layout, own ? recode(planner, term, own, layout->high) : term->code,
                     term->null);
  }
}

/* Ranks under BINARY, by merging dictionaries that are in that order already. */
static uint64_t *merge_ranks(struct planner *planner, const struct value *values, int64_t middle,
                             int64_t total) {
  uint64_t *ranks = new_numbers(planner, total);
  const struct value *previous = &values[0];
  uint64_t rank = 0;
  for (int64_t a = 0, b = middle; a < middle || b < total;) {
    bool left = b == total || (a < middle && value_compare(&values[a], &values[b]) <= 0);
    int64_t next = left ? a++ : b++;
    rank += value_compare(previous, &values[next]) != 0;
    ranks[next] = rank;
    previous = &values[next];
  }
  return ranks;
}

static bool codes_are_ranks(const struct term **terms, int count, const char *collation) {
  const struct layout *first = terms[0]->layout;
  const struct layout *last = terms[count - 1]->layout;
  return have_same_values(first, last) && !(first->types & 1U << SQLITE_FLOAT) &&
         collation_is_binary(collation);
}

static const struct term *rank_term(struct planner *planner, const struct term *term,
                                    struct node *rank, uint64_t high) {
  return term_integer(planner, rank, term->null, 1, high ? (int64_t)high : 1);
}

/* Dictionaries of dates often have every day of a stretch, and a sum is quicker than a look-up. */
static struct node *rank_of_code(struct planner *planner, const struct term *term,
                                 const uint64_t *ranks, uint64_t high) {
  int64_t count = value_count(term), last = 2;
  while (last < count && ranks[last] == ranks[last - 1] + 1)
    last++;
  return last == count && term->layout->low == 1
             ? node_offset(planner->nodes, term->code, (int64_t)ranks[1] - 1)
             : recode(planner, term, ranks, high);
}

static bool is_whole_dictionary(const struct layout *layout) {
  return layout->dictionary && layout->dictionary->values == layout->values &&
         layout->dictionary->count == layout->high + 1;
}

/* Those of two columns' dictionaries are remembered. */
static const uint64_t *binary_ranks(struct planner *planner, const struct term **terms, int count,
                                    int64_t total) {
  struct hash key = {0};
  bool is_lasting = true;
  for (int i = 0; i < count && (is_lasting &= is_whole_dictionary(terms[i]->layout)); i++)
    key = hash_extend(key, &terms[i]->layout->dictionary->item.key, sizeof key);
  key = cache_key(key, "merged ranks", total);
  size_t bytes = (size_t)total * sizeof(uint64_t);
  uint64_t *known = is_lasting ? arena_array(planner->arena, bytes, 1) : NULL;
  if (known && cache_read_note(key, known, bytes))
    return known;
  const uint64_t *ranks = merge_ranks(planner, concatenate(planner, terms, count, &total),
                                      value_count(terms[0]), total);
  if (is_lasting)
    cache_write_note(key, ranks, bytes);
  return ranks;
}

bool domain_rank(struct planner *planner, const struct term **terms, int count,
                 const char *collation) {
  if (ranks_without_case(planner, terms, count, collation)) {
    for (int i = 0; i < count; i++)
      terms[i] = without_case(planner, terms[i]);
    domain_rank(planner, terms, count, NULL);
    return false;
  }
  if (codes_are_ranks(terms, count, collation)) {
    for (int i = 0; i < count; i++)
      terms[i] = rank_term(planner, terms[i], terms[i]->code, terms[i]->layout->high);
    return true;
  }
  int64_t total = 0;
  bool binary = collation_is_binary(collation);
  for (int i = 0; i < count; i++) {
    total += value_count(terms[i]);
    if (!binary)
      check_size(planner, terms[i]);
  }
  const uint64_t *ranks =
      binary
          ? binary_ranks(planner, terms, count, total)
          : evaluate_ranks(planner, concatenate(planner, terms, count, &total), total, collation);
  uint64_t high = 0;
  for (int64_t i = 0; i < total; i++)
    high = ranks[i] > high ? ranks[i] : high;
  bool distinct = binary && !(terms[count - 1]->layout->types & 1U << SQLITE_FLOAT);
  for (int i = 0; i < count; i++) {
    const struct term *term = terms[i];
    terms[i] = rank_term(planner, term, rank_of_code(planner, term, ranks, high), high);
    ranks += value_count(term);
  }
  return distinct;
}
