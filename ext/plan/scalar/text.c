#include "plan/scalar/text.h"

#include "plan/native/pattern.h"
#include "plan/scalar/domain.h"
#include "plan/scalar/evaluate.h"
#include "plan/scalar/scalar.h"
#include "stats/kernel_library.h"

enum {
  MOST_TABLE_VALUES = 1 << 14, /* of a dictionary that is uploaded for one query */
  USUAL_MOST_BYTES = 1000000000,
  READING_COST = 100,
  REPAYING_RUNS = 4
};

bool text_is_at_hand(const struct term *term) {
  if (term->kind != TERM_CODE)
    return term->kind == TERM_TEXT || term_is_null(term);
  return !(term->layout->types & ~(1U << SQLITE_TEXT | 1U << SQLITE_NULL)) &&
         term->layout->high <= MOST_TABLE_VALUES;
}

/* Through a b-tree SQLite may be quicker than a scan of the bytes. The dictionary is then the only
 * way to gain, and worth saving up for. */
const struct term *text_or_codes(struct planner *planner, const struct term *term, double seconds) {
  if (term->kind != TERM_TEXT || term->span.at || !term->input->relation->table)
    return term;
  double price = layout_seconds_to_open(term->input->source, term->column, true);
  bool pays = price <= REPAYING_RUNS * seconds && price <= planner_spare_seconds(planner, price);
  bool is_needed =
      term->input->relation->access && seconds > planner_spare_seconds(planner, seconds);
  return pays || is_needed ? domain_code(planner, term) : term;
}

struct array *text_table(struct planner *planner, const struct layout *dictionary) {
  size_t start = (dictionary->high + 2) * sizeof(int64_t), size = start;
  for (uint64_t code = dictionary->low; code <= dictionary->high; code++)
    size += dictionary->values[code].length;
  void *content;
  struct array *table = planner_table(planner, 1, size, &content);
  int64_t *offsets = content;
  for (uint64_t code = 0; code <= dictionary->high; code++) {
    const struct value *value = &dictionary->values[code];
    offsets[code] = (int64_t)start;
    if (code < dictionary->low || !value_has_bytes(value) || value->length == 0)
      continue;
    memcpy((char *)content + start, value->bytes, value->length);
    start += value->length;
  }
  offsets[dictionary->high + 1] = (int64_t)start;
  return table;
}

struct span_nodes text_span(struct planner *planner, const struct term *term) {
  assert(text_is_at_hand(term));
  struct nodes *nodes = planner->nodes;
  struct span_nodes span = {planner->zero, planner->zero, node_constant(nodes, FOLD_NONE)};
  if (term->span.at || term->kind == TERM_NUMBER)
    return term->span.at ? term->span : span;
  bool coded = term->kind == TERM_CODE;
  struct node *array = node_address(nodes, coded ? text_table(planner, term->layout) : term->text);
  struct node *row = coded ? term->code : term->input->row;
  for (int after = 0; after < 2; after++)
    *(after ? &span.end : &span.at) = node_call(nodes, "text_address", INT64_MIN, INT64_MAX,
                                                OPERANDS(array, row, node_constant(nodes, after)));
  return span;
}

static const struct term *spanned(struct planner *planner, struct span_nodes span,
                                  struct node *null) {
  return term_keep(planner, (struct term){.kind = TERM_TEXT, .null = null, .span = span});
}

/* A call that may read the whole text. */
static struct node *reading(struct planner *planner, const char *name, int64_t low, int64_t high,
                            struct node **operands) {
  struct node *node = node_call(planner->nodes, name, low, high, operands);
  node->cost = fmax(node->cost, READING_COST);
  return node;
}

static bool has_no_nul(const struct term *term) {
  return term->constant &&
         (term->constant->length == 0 || !memchr(term->constant->bytes, 0, term->constant->length));
}

/* The text's prefix is found once, however many short constants it meets. */
static struct node *prefix_difference(struct planner *planner, const struct term *text,
                                      const struct value *constant, bool ignores_case) {
  struct nodes *nodes = planner->nodes;
  struct span_nodes x = text_span(planner, text);
  struct node *fold = ignores_case ? node_constant(nodes, FOLD_LOWER) : x.fold;
  long at = (long)constant->bytes;
  return node_offset(
      nodes, node_call(nodes, "text_prefix", 0, INT64_MAX, OPERANDS(x.at, x.end, fold)),
      -text_prefix(at, at + constant->length, ignores_case ? FOLD_LOWER : FOLD_NONE));
}

/* NOCASE stops at a NUL that both have. */
struct node *text_sign(struct planner *planner, const struct term *a, const struct term *b,
                       const char *collation) {
  struct nodes *nodes = planner->nodes;
  if (a->kind == TERM_TEXT && b->constant && b->constant->type != SQLITE_TEXT)
    return node_constant(nodes, b->constant->type == SQLITE_BLOB ? -1 : 1);
  if ((a->kind != TERM_TEXT && b->kind != TERM_TEXT) || !text_is_at_hand(a) || !text_is_at_hand(b))
    return NULL;
  bool ignores_case = !collation_is_binary(collation);
  if (ignores_case && !(has_no_nul(b) && evaluate_is_nocase(planner, collation)))
    return NULL;
  if (b->constant && b->constant->type == SQLITE_TEXT && b->constant->length <= PREFIX_BYTES)
    return prefix_difference(planner, a, b->constant, ignores_case);
  struct span_nodes x = text_span(planner, a), y = text_span(planner, b);
  if (ignores_case)
    x.fold = y.fold = node_constant(nodes, FOLD_LOWER);
  return node_call(nodes, "text_compare", -1, 1,
                   OPERANDS(x.at, x.end, x.fold, y.at, y.end, y.fold));
}

struct node *text_hash(struct planner *planner, const struct term *term) {
  struct span_nodes x = text_span(planner, term);
  return reading(planner, "text_key", INT64_MIN, INT64_MAX, OPERANDS(x.at, x.end, x.fold));
}

const struct term *text_as_integer(struct planner *planner, const struct term *term) {
  struct span_nodes x = text_span(planner, term);
  struct node *value =
      reading(planner, "text_integer", INT64_MIN, INT64_MAX, OPERANDS(x.at, x.end));
  return term_integer(planner, value, term->null, INT64_MIN, INT64_MAX);
}

const struct term *text_choice(struct planner *planner, struct choice choice) {
  struct nodes *nodes = planner->nodes;
  const struct term *last = choice.values[choice.count - 1];
  struct term result = {.kind = TERM_TEXT, .null = last->null, .span = text_span(planner, last)};
  for (int i = choice.count - 2; i >= 0; i--) {
    struct node *condition = choice.conditions[i];
    struct span_nodes yes = text_span(planner, choice.values[i]), no = result.span;
    result.span = (struct span_nodes){node_select(nodes, condition, yes.at, no.at),
                                      node_select(nodes, condition, yes.end, no.end),
                                      node_select(nodes, condition, yes.fold, no.fold)};
    result.null = node_select(nodes, condition, choice.values[i]->null, result.null);
  }
  for (int i = 0; i < choice.count; i++) {
    ARENA_PUSH(planner->arena, result.choice.values, result.choice.count, choice.values[i]);
    int count = i;
    ARENA_PUSH(planner->arena, result.choice.conditions, count,
               i + 1 < choice.count ? choice.conditions[i] : planner->one);
  }
  return term_keep(planner, result);
}

/* A call whose arguments have been planned. The first is text at hand. */
struct text_call {
  struct planner *planner;
  const struct expr *expr;
  const struct term *in[3];
  struct span_nodes x; /* of the first */
  struct node *null;   /* of any */
};

static int64_t length_limit(const struct planner *planner) {
  return sqlite3_limit(planner->request.connection->db, SQLITE_LIMIT_LENGTH, -1);
}

/* A text that was stored under a higher limit is still there. */
static const struct term *position_term(struct text_call *call, const char *name,
                                        struct node **operands) {
  int64_t limit = length_limit(call->planner);
  int64_t high = limit > USUAL_MOST_BYTES ? limit : USUAL_MOST_BYTES;
  return term_integer(call->planner, reading(call->planner, name, 0, INT32_MAX, operands),
                      call->null, 0, high);
}

static const struct term *length(struct text_call *call) {
  return position_term(call, "text_length", OPERANDS(call->x.at, call->x.end));
}

static const struct term *position(struct text_call *call) {
  if (!text_is_at_hand(call->in[1]))
    return NULL;
  struct span_nodes x = call->x, y = text_span(call->planner, call->in[1]);
  return position_term(call, "text_find", OPERANDS(x.at, x.end, x.fold, y.at, y.end, y.fold));
}

static const struct term *in_case(struct text_call *call) {
  call->x.fold =
      node_constant(call->planner->nodes, call->expr->text[0] == 'l' ? FOLD_LOWER : FOLD_UPPER);
  return spanned(call->planner, call->x, call->null);
}

/* Of a call that gives a text_part(). */
static const struct term *part_term(struct text_call *call, const char *name,
                                    struct node **operands) {
  struct nodes *nodes = call->planner->nodes;
  struct node *part = reading(call->planner, name, 0, INT64_MAX, operands);
  struct span_nodes span = call->x;
  span.at = node_binary(nodes, OP_ADD, span.at,
                        node_binary(nodes, OP_SHIFT_RIGHT, part, node_constant(nodes, 32)));
  span.end = node_binary(nodes, OP_ADD, span.at,
                         node_binary(nodes, OP_BIT_AND, part, node_constant(nodes, UINT32_MAX)));
  return spanned(call->planner, span, call->null);
}

/* Older versions keep only the low 32 bits of a number, and newer ones read reals otherwise. */
static const struct term *substring(struct text_call *call) {
  struct planner *planner = call->planner;
  const struct term *numbers[] = {
      call->in[1],
      call->in[2] ? call->in[2] : term_constant(planner, value_integer(length_limit(planner)))};
  struct node *known[2];
  for (int i = 0; i < 2; i++) {
    if (!term_is_integer(numbers[i]) || numbers[i]->low < -INT32_MAX ||
        numbers[i]->high > INT32_MAX)
      return NULL;
    known[i] =
        node_when(planner->nodes, node_not(planner->nodes, numbers[i]->null), numbers[i]->integer);
  }
  return part_term(call, "text_substring", OPERANDS(call->x.at, call->x.end, known[0], known[1]));
}

static const struct term *trim(struct text_call *call) {
  struct planner *planner = call->planner;
  const struct term *set = call->in[1] ? call->in[1] : term_constant(planner, value_text(" ", 1));
  if (!text_is_at_hand(set) || set->span.at)
    return NULL;
  char first = call->expr->text[0];
  int sides = (first != 'r' ? TRIM_LEFT : 0) | (first != 'l' ? TRIM_RIGHT : 0);
  struct span_nodes x = call->x, y = text_span(planner, set);
  return part_term(
      call, "text_trim",
      OPERANDS(x.at, x.end, x.fold, y.at, y.end, node_constant(planner->nodes, sides)));
}

static const struct term *matches(struct text_call *call) {
  struct planner *planner = call->planner;
  struct nodes *nodes = planner->nodes;
  const struct value *constants[] = {call->in[1]->constant, NULL,
                                     call->in[2] ? call->in[2]->constant : NULL};
  const struct pattern *pattern = pattern_of(&(struct call_site){
      planner->arena, evaluate_dialect(planner, call->expr), call->expr, constants});
  if (!pattern)
    return NULL;
  void *words;
  struct array *table = planner_table(planner, sizeof(uint32_t), (size_t)pattern->count, &words);
  memcpy(words, pattern->words, (size_t)pattern->count * sizeof(uint32_t));
  struct node *fold = pattern->ignores_case ? node_constant(nodes, FOLD_LOWER) : call->x.fold;
  struct node *holds = reading(planner, "text_matches", 0, 1,
                               OPERANDS(node_address(nodes, table), call->x.at, call->x.end, fold));
  holds->chance = 0.1;
  return term_test(planner, holds, call->null);
}

static const struct text_function {
  const char *name;
  int least_arguments, most_arguments;
  const struct term *(*term)(struct text_call *call);
} functions[] = {
    {"glob", 2, 2, matches}, {"instr", 2, 2, position},   {"length", 1, 1, length},
    {"like", 2, 3, matches}, {"lower", 1, 1, in_case},    {"ltrim", 1, 2, trim},
    {"rtrim", 1, 2, trim},   {"substr", 2, 3, substring}, {"substring", 2, 3, substring},
    {"trim", 1, 2, trim},    {"upper", 1, 1, in_case}};

static bool reads_unique_text(struct planner *planner, const struct expr *expr) {
  if (scalar_substitute(planner, expr) || (expr->kind == EXPR_COLUMN && !expr->plan))
    return scalar_term(planner, expr)->kind == TERM_TEXT;
  for (int i = 0; i < expr->argument_count && !expr->subquery && !expr->plan; i++)
    if (reads_unique_text(planner, expr->arguments[i]))
      return true;
  return false;
}

static const struct term *plan_call(struct planner *planner, const struct expr *expr,
                                    const struct text_function *function) {
  struct text_call call = {planner, expr, .null = planner->zero};
  bool any_unique = false;
  for (int i = 0; i < expr->argument_count; i++) {
    /* like() and glob() have the pattern first. */
    int place = function->term == matches && i < 2 ? 1 - i : i;
    call.in[place] = scalar_term(planner, expr->arguments[i]);
    call.null = node_or(planner->nodes, call.null, call.in[place]->null);
    any_unique |= call.in[place]->kind == TERM_TEXT;
  }
  if (!any_unique || !call.in[0] || !text_is_at_hand(call.in[0]))
    return NULL;
  call.x = text_span(planner, call.in[0]);
  return function->term(&call);
}

const struct term *text_function(struct planner *planner, const struct expr *call) {
  for (const struct text_function *f = functions; f < functions + COUNT_OF(functions); f++)
    if (strcmp(f->name, call->text) == 0 && call->argument_count >= f->least_arguments &&
        call->argument_count <= f->most_arguments && reads_unique_text(planner, call))
      return plan_call(planner, call, f);
  return NULL;
}
