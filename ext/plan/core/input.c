#include "plan/core/input.h"

#include "column/union_source.h"
#include "front/derivation.h"

enum {
  DICTIONARY_LIMIT = 1 << 24, /* where the column can do without one */
  LEAST_ROWS_A_VALUE = 3,     /* in one that passes that limit */
  NEEDED_DICTIONARY_LIMIT = 1 << 30
};

struct input_column {
  enum form form;
  struct node *present;
  struct array *array;
  const struct term *term;
};

static struct input *find_input(struct planner *planner, const struct relation *relation) {
  for (int i = planner->scope_count - 1; i >= 0; i--)
    if (planner->scope[i]->relation == relation)
      return planner->scope[i];
  return NULL;
}

struct input *input_of(struct planner *planner, const struct relation *relation) {
  struct input *input = find_input(planner, relation);
  if (!input)
    DECLINE(planner, "a subquery reads %s from a block that is not compiled", relation->alias);
  return input;
}

struct input_search {
  struct planner *planner;
  uint64_t inputs;
};

static void note_input(void *context, const struct expr *expr) {
  struct input_search *search = context;
  struct input *input =
      expr->kind == EXPR_COLUMN ? find_input(search->planner, expr->relation) : NULL;
  if (input)
    search->inputs |= input->bit;
  /* Nothing tells what a correlated subquery without a block reads. */
  if (expr->subquery && !expr->subquery->block && !expr->subquery->sql)
    DECLINE(search->planner, "a correlated subquery has OFFSET, a window or several blocks");
}

uint64_t expr_inputs(struct planner *planner, const struct expr *expr) {
  struct input_search search = {planner, 0};
  expr_visit(expr, note_input, &search);
  return search.inputs;
}

int input_source_column(const struct input *input, const struct expr *column) {
  return input->source_columns[column->index - COLUMN_ROWID];
}

/* The SELECT that fetches a relation which Sieve does not hold. */
struct fetch {
  struct input *input;
  sqlite3_str *sql;
  int column_count;
  bool local; /* the conjunct at hand reads this relation alone */
};

static bool print_column(void *context, sqlite3_str *sql, const struct expr *expr) {
  (void)context;
  if (expr->kind != EXPR_COLUMN)
    return false;
  sqlite3_str_appendf(sql, expr->affinity == AFFINITY_NONE ? "(+fetched.\"%w\")" : "fetched.\"%w\"",
                      relation_column_name(expr->relation, expr->index));
  return true;
}

static void select_column(void *context, const struct expr *expr) {
  struct fetch *fetch = context;
  if (expr->kind != EXPR_COLUMN || expr->relation != fetch->input->relation ||
      input_source_column(fetch->input, expr) >= 0)
    return;
  sqlite3_str_appendall(fetch->sql, fetch->column_count ? ", " : "");
  print_column(NULL, fetch->sql, expr);
  fetch->input->source_columns[expr->index - COLUMN_ROWID] = fetch->column_count++;
}

static void check_local(void *context, const struct expr *expr) {
  struct fetch *fetch = context;
  if (expr->subquery || (expr->kind == EXPR_COLUMN && expr->relation != fetch->input->relation) ||
      (expr->kind == EXPR_FUNCTION && !expr->deterministic))
    fetch->local = false;
}

static void fetch_rows(struct planner *planner, const struct block *block, struct input *input,
                       const struct expr **conjuncts, int count) {
  struct arena *arena = planner->arena;
  struct fetch fetch = {.input = input, .sql = arena_builder(arena)};
  sqlite3_str_appendall(fetch.sql, "SELECT ");
  block_visit(block, select_column, &fetch);
  sqlite3_str_appendf(fetch.sql, "%s FROM %s AS fetched", fetch.column_count ? "" : "NULL",
                      input->relation->sql);
  const char *joint = " WHERE ";
  for (int i = 0; i < count; i++) {
    fetch.local = conjuncts[i] != NULL;
    expr_visit(conjuncts[i], check_local, &fetch);
    if (!fetch.local)
      continue;
    sqlite3_str_appendall(fetch.sql, joint);
    expr_print(fetch.sql, conjuncts[i], print_column, NULL);
    conjuncts[i] = NULL;
    joint = " AND ";
  }
  const struct plan_request *request = &planner->request;
  sqlite3_stmt *statement =
      request->nested(request->connection, arena, arena_text(arena, fetch.sql), request->parameters,
                      NESTED_INNER_BLOCKS);
  int status = source_from_statement(request->connection, statement, &input->source, arena->error);
  /* The whole query may never reach the row that failed. */
  arena_check(arena, status == SQLITE_ERROR ? SIEVE_DECLINED : status);
}

static void close_source(void *source) {
  source_finish(source);
  source_release(source);
}

static bool is_plain(const struct expr *expr) {
  struct value value;
  return expr->kind == EXPR_COLUMN || expr->kind == EXPR_PARAMETER ||
         (expr->kind == EXPR_LITERAL &&
          (literal_read(expr->text, &value) || sqlite3_stricmp(expr->text, "NULL") == 0));
}

static bool lists_tables(const struct derivation *derivation) {
  if (derivation->kind == DERIVE_COMPOUND)
    return derivation->compound == COMPOUND_ALL && lists_tables(derivation->input) &&
           lists_tables(derivation->other);
  if (!derivation->only_lists || !derivation->block->relations[0]->table)
    return false;
  for (int i = 0; i < derivation->column_count; i++)
    if (!is_plain(derivation->block->outputs[i]))
      return false;
  return true;
}

static void open_members(const struct plan_request *request, const struct derivation *derivation,
                         struct union_member **members, int *count) {
  if (derivation->kind == DERIVE_COMPOUND) {
    open_members(request, derivation->input, members, count);
    open_members(request, derivation->other, members, count);
    return;
  }
  struct arena *arena = request->arena;
  const struct relation *relation = derivation->block->relations[0];
  int *columns = arena_array(arena, derivation->column_count, sizeof *columns);
  struct value *constants = arena_array(arena, derivation->column_count, sizeof *constants);
  for (int i = 0; i < derivation->column_count; i++) {
    const struct expr *output = derivation->block->outputs[i];
    constants[i] = plain_value(output, request->parameters);
    columns[i] = output->kind != EXPR_COLUMN     ? UNION_CONSTANT
                 : output->index == COLUMN_ROWID ? COLUMN_ROWID
                                                 : relation->table_columns[output->index];
  }
  struct source *source;
  arena_check(arena, relation->table->open(relation->table, &source, arena->error));
  arena_defer(arena, close_source, source);
  ARENA_PUSH(arena, *members, *count, ((struct union_member){source, columns, constants}));
}

/* A UNION ALL of whole tables, with constants beside their columns, is read where it lies. */
static void open_union(const struct plan_request *request, struct input *input) {
  struct arena *arena = request->arena;
  const struct relation *relation = input->relation;
  struct union_member *members = NULL;
  int count = 0;
  open_members(request, relation->derivation, &members, &count);
  input->source = source_of_union(arena, members, count, relation->derivation->column_count);
  for (int i = 0; i < relation->column_count; i++)
    input->source_columns[i + 1] = relation->table_columns[i];
}

/* Under offload=auto, kernels check that nothing which a group gives depends on the order. */
static bool derive_rows(struct planner *planner, const struct block *block, struct input *input) {
  const struct plan_request *request = &planner->request;
  const struct relation *relation = input->relation;
  if (!relation->sql) {
    for (int i = 0; i < relation->column_count; i++)
      input->source_columns[i + 1] = request->given_columns[i];
    input->source = source_retain(request->given);
  } else if (relation->derivation && request->derive) {
    bool follows = block->relation_count == 1 && !block->grouped && !request->unsorted;
    bool ordered = relation->has_order && (follows || request->connection->offload != OFFLOAD_AUTO);
    if (!follows && lists_tables(relation->derivation))
      open_union(request, input);
    else
      input->source = request->derive(request, relation, ordered, input->source_columns + 1);
  }
  return input->source;
}

/* Whether none of the affinities, a bit for each, changes any value. */
static bool is_unconverted(const struct chunk_summary *summary, unsigned affinities) {
  bool is_numeric = affinities >= 1U << AFFINITY_NUMERIC;
  bool are_reals_kept = summary->whole_is_integer && summary->scale >= 0;
  unsigned changed = is_numeric ? 1U << SQLITE_TEXT : 0;
  if (affinities & (1U << AFFINITY_TEXT | 1U << AFFINITY_REAL))
    changed |= 1U << SQLITE_INTEGER;
  if (affinities & 1U << AFFINITY_TEXT ||
      (affinities & (1U << AFFINITY_NUMERIC | 1U << AFFINITY_INTEGER) && !are_reals_kept))
    changed |= 1U << SQLITE_FLOAT;
  return !(summary->types & changed);
}

static void check_affinities(struct planner *planner, const struct input *input) {
  const struct relation *relation = input->relation;
  struct source *source = input->source;
  for (int i = 0; i < relation->column_count && relation->doubtful_affinities; i++) {
    int column = input->source_columns[i + 1];
    for (int part = 0; part < source->part_count && relation->doubtful_affinities[i] && column >= 0;
         part++) {
      struct chunk_summary summary;
      arena_check(planner->arena, source->methods->summarize(source, part, column, &summary,
                                                             planner->arena->error));
      if (!is_unconverted(&summary, relation->doubtful_affinities[i]))
        DECLINE(planner, "column %s of a subquery has no one affinity: use CAST",
                relation->columns[i].name);
    }
  }
}

struct input *input_open(struct planner *planner, const struct block *block,
                         const struct relation *relation, const struct expr **conjuncts,
                         int count) {
  struct arena *arena = planner->arena;
  if (planner->scope_count == INPUT_LIMIT)
    DECLINE(planner, "the query reads more than %d tables at once", INPUT_LIMIT);
  struct input *input = ARENA_NEW(arena, struct input);
  input->relation = relation;
  input->source_columns = arena_array(arena, (size_t)relation->column_count + 1, sizeof(int));
  input->source_columns[0] = COLUMN_ROWID;
  for (int i = 0; i < relation->column_count; i++)
    input->source_columns[i + 1] = relation->table ? relation->table_columns[i] : -1;
  if (relation->table)
    arena_check(arena, relation->table->open(relation->table, &input->source, arena->error));
  else if ((input->is_fetched = !derive_rows(planner, block, input)))
    fetch_rows(planner, block, input, conjuncts, count);
  arena_defer(arena, close_source, input->source);
  check_affinities(planner, input);

  int64_t rows = input->source->rows;
  input->row = node_variable(planner->nodes, 0, INT32_MAX - 1);
  input->first_row = node_mutable_argument(planner->nodes, 0, INT64_MAX / 2);
  input->bit = (uint64_t)1 << planner->scope_count;
  planner->scope[planner->scope_count++] = input;
  if (rows > planner->largest_input)
    planner->largest_input = rows;
  return input;
}

struct input *input_at(struct planner *planner, struct source *source, struct node *row) {
  static const struct relation relation = {.alias = "a lookup table"};
  static int source_columns[] = {COLUMN_ROWID};
  struct nodes *nodes = planner->nodes;
  if (source->rows >= INT32_MAX)
    DECLINE(planner, "a lookup table would have too many rows");
  struct node *last = node_argument(nodes, source->rows > 0 ? source->rows - 1 : 0);
  struct input *input = ARENA_NEW(planner->arena, struct input);
  *input = (struct input){.relation = &relation,
                          .source = source,
                          .row = node_binary(nodes, OP_CLAMP, row, last),
                          .first_row = planner->zero,
                          .whole = true,
                          .source_columns = source_columns};
  return input;
}

static const struct term *read_column(struct planner *planner, struct input *input,
                                      struct array *array) {
  struct nodes *nodes = planner->nodes;
  const struct layout *layout = array->layout;
  struct term term;
  if (layout->kind == LAYOUT_TEXT) {
    term = (struct term){.kind = TERM_TEXT, .layout = layout, .text = array, .null = planner->zero};
    if (layout->nullable)
      term.null =
          node_call(nodes, "text_is_null", 0, 1, OPERANDS(node_address(nodes, array), input->row));
    if (input->present)
      term.null = node_or(nodes, term.null, node_not(nodes, input->present));
  } else {
    struct node *code = node_load(nodes, array, input->row, layout->high);
    if (input->present)
      code = node_when(nodes, input->present, code);
    bool nullable = layout->nullable || input->present || layout->high < layout->low;
    term = *term_from_code(planner, layout, code, nullable);
  }
  term.input = input;
  term.column = layout->column;
  return term_keep(planner, term);
}

bool input_reads(const struct input *input, int column) {
  for (int i = 0; i < input->column_count; i++)
    if (input->columns[i].term->column == column)
      return true;
  return false;
}

const struct layout *input_layout(struct planner *planner, struct input *input, int column,
                                  enum form form) {
  const struct layout *layout;
  int64_t limit = input->source->rows / LEAST_ROWS_A_VALUE;
  limit = form == FORM_DICTIONARY    ? NEEDED_DICTIONARY_LIMIT
          : limit > DICTIONARY_LIMIT ? limit
                                     : DICTIONARY_LIMIT;
  arena_check(planner->arena,
              layout_open(input->source, column, form, limit, &layout, planner->arena->error));
  return layout;
}

/* See struct column_aid. */
static const struct term *mixed_column(struct planner *planner, struct input *input, int column) {
  struct nodes *nodes = planner->nodes;
  int reals = input->source->aids[column].reals;
  struct term term = *input_column(planner, input, reals, FORM_NATURAL);
  struct node *mark = input_column(planner, input, reals + 1, FORM_NATURAL)->integer;
  term.is_real = node_binary(nodes, OP_EQUAL, mark, node_constant(nodes, SQLITE_FLOAT));
  term.integer = node_within(
      nodes, node_when(nodes, node_not(nodes, node_or(nodes, term.null, term.is_real)), term.real),
      -((int64_t)1 << 53), (int64_t)1 << 53);
  term.code = NULL;
  term.layout = NULL;
  term.column = column;
  return term_keep(planner, term);
}

const struct term *input_column(struct planner *planner, struct input *input, int column,
                                enum form form) {
  if (form == FORM_NATURAL && column >= 0 && input->source->aids &&
      input->source->aids[column].reals)
    return mixed_column(planner, input, column);
  struct input_column entry = {.form = form, .present = input->present};
  for (int i = 0; i < input->column_count; i++) {
    const struct input_column *known = &input->columns[i];
    if (known->term->column != column || known->form != form)
      continue;
    if (known->present == input->present)
      return known->term;
    entry.array = known->array;
  }
  if (!entry.array) {
    const struct layout *layout = input_layout(planner, input, column, form);
    entry.array = planner_array(
        planner, (struct array){.kind = ARRAY_COLUMN,
                                .width = layout->kind == LAYOUT_TEXT ? 1 : layout->width,
                                .input = input,
                                .layout = layout});
  }
  entry.term = read_column(planner, input, entry.array);
  ARENA_PUSH(planner->arena, input->columns, input->column_count, entry);
  return entry.term;
}

struct pipeline input_scan(struct planner *planner, struct input *input) {
  const struct source *source = input->source;
  double rows = (double)source->rows;
  struct pipeline pipeline = {.input = input,
                              .steps.row = input->row,
                              .rows = rows,
                              .rows_out = rows,
                              .effort = rows,
                              .most_rows = rows};
  for (int i = 0; i < source->part_count; i++) {
    if (!source->parts[i].dead)
      continue;
    struct array *dead =
        planner_array(planner, (struct array){.kind = ARRAY_DEAD, .width = 4, .input = input});
    struct node *is_dead = node_bit(planner->nodes, dead, input->row);
    is_dead->chance = 0.001;
    steps_add_filter(planner, &pipeline.steps, node_not(planner->nodes, is_dead));
    break;
  }
  return pipeline;
}

struct node *input_position(struct planner *planner, struct input *input) {
  struct nodes *nodes = planner->nodes;
  struct node *row = node_binary(nodes, OP_ADD, input->first_row, input->row);
  struct node *position = node_binary(nodes, OP_ADD, row, planner->one);
  return input->present ? node_when(nodes, input->present, position) : position;
}
