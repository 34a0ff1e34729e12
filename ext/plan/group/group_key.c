/* A term as the parts of a key, and back.
 *
 *   term                       parts
 *   a code, a narrow integer   one: 0 for NULL, then the values in order
 *   a wide integer, a real     two: 0 for NULL or the high half plus one, and the low half
 *   a wide integer or a real   three: those of the nearest real, and the distance from it
 *   a column after a unique    none, if both are of one table: the group has one row of that
 *   arithmetic on earlier keys none, if those are columns of integers
 *
 * Where different values are equal, as 5 and 5.0 or under NOCASE, an accumulator picks the one that
 * stands for the group: that of the first row, as in SQLite. */
#include "column/cache.h"
#include "plan/core/input.h"
#include "plan/group/group_by.h"
#include "plan/group/sequence.h"
#include "plan/scalar/domain.h"
#include "plan/scalar/scalar.h"

#define HALF ((int64_t)1 << 32)

enum {
  CACHED_COLUMNS = 8,
  FEW_ROWS = 64,       /* of a table whose keys take few bits in any case */
  MOST_DISTANCE = 1024 /* from an integer to its nearest double */
};

enum key_form {
  KEY_CODE,
  KEY_RANK,
  KEY_WIDE_INTEGER,
  KEY_NUMBER,
  KEY_ROW,
  KEY_COMPUTED
};

struct group_key {
  enum key_form form;
  const struct term *term;
  int first_part;
  /* Of KEY_COMPUTED: its expression, and the key that each column in it is. */
  const struct expr *expr;
  struct key_use {
    const struct expr *column;
    const struct group_key *key;
  } * uses;
  int use_count;
};

static bool is_nullable(const struct term *term) {
  return !node_is(term->null, 0);
}

static struct node *unless_null(struct planner *planner, const struct term *term,
                                struct node *value) {
  return node_when(planner->nodes, node_not(planner->nodes, term->null), value);
}

static void add_code(struct planner *planner, const struct term *term, struct key_parts *parts) {
  struct nodes *nodes = planner->nodes;
  int64_t size = (int64_t)layout_code_count(term->layout) + is_nullable(term);
  size = size > 0 ? size : 1;
  struct node *part = term->code;
  if (term->kind != TERM_CODE || !is_nullable(term) || term->layout->low != 1)
    part = unless_null(planner, term,
                       node_offset(nodes, part, (int64_t)(is_nullable(term) - term->layout->low)));
  key_parts_add(planner, parts, node_within(nodes, part, 0, size - 1), size);
}

static const struct term *read_code(struct planner *planner, const struct term *term,
                                    struct node *part) {
  struct nodes *nodes = planner->nodes;
  struct node *code = node_offset(nodes, part, (int64_t)(term->layout->low - is_nullable(term)));
  if (is_nullable(term))
    code = node_when(nodes, node_not(nodes, node_is_zero(nodes, part)), code);
  return term_from_code(planner, term->layout, code, is_nullable(term));
}

/* `word` is in order as a signed number. */
static void add_halves(struct planner *planner, const struct term *term, struct node *word,
                       struct key_parts *parts) {
  struct nodes *nodes = planner->nodes;
  struct node *high = node_binary(nodes, OP_SHIFT_RIGHT, word, node_constant(nodes, 32));
  high = node_binary(nodes, OP_ADD, high, node_constant(nodes, HALF / 2 + 1));
  struct node *low = node_binary(nodes, OP_BIT_AND, word, node_constant(nodes, HALF - 1));
  key_parts_add(planner, parts, unless_null(planner, term, high), HALF + 1);
  key_parts_add(planner, parts, unless_null(planner, term, low), HALF);
}

static struct node *join_halves(struct planner *planner, struct node **parts) {
  struct nodes *nodes = planner->nodes;
  struct node *high = node_binary(nodes, OP_SUBTRACT, parts[0], node_constant(nodes, HALF / 2 + 1));
  return node_binary(nodes, OP_BIT_OR,
                     node_binary(nodes, OP_SHIFT_LEFT, high, node_constant(nodes, 32)), parts[1]);
}

static struct node *real_order(struct planner *planner, struct node *real) {
  return node_call(planner->nodes, "real_order", INT64_MIN, INT64_MAX, OPERANDS(real));
}

static struct node *nearest_integer(struct planner *planner, struct node *real) {
  return node_call(planner->nodes, "real_to_integer", INT64_MIN, INT64_MAX, OPERANDS(real));
}

static void add_number(struct planner *planner, const struct term *term, struct key_parts *parts) {
  struct nodes *nodes = planner->nodes;
  struct node *real = term_double(planner, term);
  add_halves(planner, term, real_order(planner, real), parts);
  if (!term_outgrows_reals(term))
    return;
  /* The real 2^63 saturates to the largest integer, and lies above it. */
  struct node *above =
      node_not(nodes, node_binary(nodes, OP_LESS, real, node_real_constant(nodes, 0x1p63)));
  struct node *distance =
      node_select(nodes, term->is_real, above,
                  node_binary(nodes, OP_SUBTRACT, term->integer, nearest_integer(planner, real)));
  distance = node_binary(nodes, OP_ADD, distance, node_constant(nodes, MOST_DISTANCE));
  key_parts_add(planner, parts, unless_null(planner, term, distance), 2 * MOST_DISTANCE + 1);
}

struct group_key *group_key_create(struct planner *planner, const struct term *term,
                                   const char *collation, struct key_parts *parts) {
  struct group_key *key = ARENA_NEW(planner->arena, struct group_key);
  term = term->kind == TERM_NUMBER ? term_with_code(planner, term) : domain_code(planner, term);
  *key = (struct group_key){KEY_CODE, term, .first_part = parts->count};
  const struct term *rank = term;
  if (term->kind == TERM_CODE && !domain_rank(planner, &rank, 1, collation)) {
    key->form = KEY_RANK;
    key_parts_add(planner, parts, unless_null(planner, term, rank->integer), rank->high + 1);
  } else if (term->code && term->layout->kind != LAYOUT_DOUBLE &&
             layout_code_count(term->layout) < MOST_PART_SIZE) {
    add_code(planner, term, parts);
  } else if (term_is_integer(term)) {
    key->form = KEY_WIDE_INTEGER;
    add_halves(planner, term, term->integer, parts);
  } else {
    key->form = KEY_NUMBER;
    add_number(planner, term, parts);
  }
  return key;
}

/* Whether no two rows of the input have the same key. */
static enum uniqueness uniqueness_in(struct planner *planner, const struct input *input,
                                     const struct expr *expr, const struct group_key *key) {
  const struct term *term = key->term;
  enum uniqueness uniqueness = UNIQUENESS_NONE;
  if (expr->kind == EXPR_COLUMN && term->input == input && term->code && !term->layout->nullable &&
      (key->form == KEY_CODE || key->form == KEY_WIDE_INTEGER))
    arena_check(planner->arena,
                layout_uniqueness(input->source, term->layout, &uniqueness, planner->arena->error));
  return uniqueness;
}

/* Whether a column can be read by row, since one of the keys before it tells that. A joined table's
 * columns are read so anyway. Nearly unique text then needs no dictionary, and the host fetches it:
 * quickly in the order of the rows, or from chunks that it holds. */
static bool follows_from(struct planner *planner, const struct block *block,
                         const struct term *term, struct group_key *const *keys, int count) {
  struct input *input = term->input;
  if (!input || !input->bit || block->keys[count]->kind != EXPR_COLUMN ||
      (term->kind != TERM_TEXT && (!input->whole || input->source->rows < FEW_ROWS)))
    return false;
  bool is_small =
      term->kind != TERM_TEXT || layout_row_bytes(term->layout) * (double)input->source->rows <
                                     (double)cache_limit(-1) / CACHED_COLUMNS;
  for (int i = 0; i < count; i++) {
    enum uniqueness uniqueness = uniqueness_in(planner, input, block->keys[i], keys[i]);
    if (uniqueness != UNIQUENESS_NONE &&
        (is_small || (i == 0 && uniqueness == UNIQUENESS_SEQUENCE)))
      return true;
  }
  return false;
}

/* Whether an expression is arithmetic on the first `count` keys. Lists where it reads them. */
static bool find_uses(struct planner *planner, const struct expr *expr, const struct block *block,
                      struct group_key *const *keys, int count, struct group_key *computed) {
  if (expr->kind == EXPR_ADD || expr->kind == EXPR_SUBTRACT || expr->kind == EXPR_MULTIPLY ||
      expr->kind == EXPR_DIVIDE || expr->kind == EXPR_REMAINDER)
    return find_uses(planner, expr->arguments[0], block, keys, count, computed) &&
           find_uses(planner, expr->arguments[1], block, keys, count, computed);
  for (int i = 0; i < count && expr->kind == EXPR_COLUMN; i++)
    if (expr_equal(block->keys[i], expr) && keys[i]->form != KEY_ROW &&
        term_is_integer(keys[i]->term)) {
      ARENA_PUSH(planner->arena, computed->uses, computed->use_count,
                 ((struct key_use){expr, keys[i]}));
      return true;
    }
  return expr_is_constant(expr);
}

static const struct term *read_computed(struct group_by *group_by, const struct group_key *key) {
  struct planner *planner = group_by->planner;
  assert(planner->substitution_count == 0);
  struct substitution *known = NULL;
  for (int count = 0; count < key->use_count;) {
    struct key_use use = key->uses[count];
    ARENA_PUSH(planner->arena, known, count,
               ((struct substitution){use.column, group_key_read(group_by, use.key)}));
  }
  planner->substitutions = known;
  planner->substitution_count = key->use_count;
  const struct term *term = scalar_term(planner, key->expr);
  planner->substitution_count = 0;
  return term;
}

struct group_key **group_keys_create(struct planner *planner, const struct block *block,
                                     struct key_parts *parts) {
  struct group_key **keys = NULL;
  for (int count = 0; count < block->key_count;) {
    const struct term *term = scalar_term(planner, block->keys[count]);
    struct group_key *key = ARENA_NEW(planner->arena, struct group_key);
    *key = (struct group_key){KEY_COMPUTED, term, .expr = block->keys[count]};
    if (follows_from(planner, block, term, keys, count))
      key->form = KEY_ROW;
    else if (!find_uses(planner, key->expr, block, keys, count, key) || key->use_count == 0)
      key = group_key_create(planner, term, block->keys[count]->collation, parts);
    ARENA_PUSH(planner->arena, keys, count, key);
  }
  return keys;
}

static const struct term *read_row(struct group_by *group_by, const struct term *column) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  struct node *position = group_by_max(group_by, input_position(planner, column->input));
  struct input *row = input_at(planner, column->input->source,
                               node_binary(nodes, OP_SUBTRACT, position, planner->one));
  row->present = node_not(nodes, node_is_zero(nodes, position));
  return input_column(planner, row, column->column, FORM_NATURAL);
}

static struct node *in_first_row(struct group_by *group_by, struct node *value, int64_t high) {
  struct node *always = group_by->planner->one;
  return sequence_first_value(group_by, value, high, always, always);
}

static const struct term *read_number(struct group_by *group_by, const struct term *term,
                                      struct node **parts, struct node *null) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  struct term result = {
      .null = null, .low = term->low, .high = term->high, .interval = term_interval(term)};
  result.real = node_real_call(nodes, "real_from_order", OPERANDS(join_halves(planner, parts)));
  result.real = sequence_sign_zero(group_by, result.real, term, term->null);
  if (term->integer) {
    result.is_real = in_first_row(group_by, unless_null(planner, term, term->is_real), 1);
    result.integer = nearest_integer(planner, result.real);
    if (term_outgrows_reals(term))
      result.integer = node_binary(
          nodes, OP_ADD, result.integer,
          node_binary(nodes, OP_SUBTRACT, parts[2], node_constant(nodes, MOST_DISTANCE)));
  }
  return term_keep(planner, result);
}

const struct term *group_key_read(struct group_by *group_by, const struct group_key *key) {
  struct planner *planner = group_by->planner;
  const struct term *term = key->term;
  if (key->form == KEY_COMPUTED)
    return read_computed(group_by, key);
  struct node **parts = group_by->read_parts + key->first_part;
  struct node *null = is_nullable(term) ? node_is_zero(planner->nodes, parts[0]) : planner->zero;
  switch (key->form) {
  case KEY_CODE:
    return read_code(planner, term, parts[0]);
  case KEY_RANK:
    return term_from_code(planner, term->layout,
                          in_first_row(group_by, term->code, (int64_t)term->layout->high),
                          is_nullable(term));
  case KEY_ROW:
    return read_row(group_by, term);
  case KEY_WIDE_INTEGER:
    return term_integer(planner, join_halves(planner, parts), null, term->low, term->high);
  default:
    return read_number(group_by, term, parts, null);
  }
}

struct node *term_order(struct planner *planner, const struct term *term, const char *collation,
                        uint64_t *highest) {
  struct nodes *nodes = planner->nodes;
  if (term->kind != TERM_NUMBER) {
    term = domain_code(planner, term);
    domain_rank(planner, &term, 1, collation);
  }
  if (term->real) {
    *highest = UINT64_MAX;
    return node_binary(nodes, OP_BIT_XOR, real_order(planner, term_double(planner, term)),
                       node_constant(nodes, INT64_MIN));
  }
  *highest = (uint64_t)term->high - (uint64_t)term->low;
  return node_offset(nodes, term->integer, (int64_t)(0 - (uint64_t)term->low));
}
