#include "plan/scalar/formula.h"

#include "front/comparison.h"
#include "plan/scalar/evaluate.h"
#include "plan/scalar/scalar.h"

#include <stdlib.h>

enum {
  MOST_ARGUMENTS = 1000
};

struct formula_step {
  const struct expr *expr;
  const struct value *constant; /* or else it is a call */
  const struct native *native;  /* NULL if there is none */
  const void *prepared;
  int *inputs;
  int input_count;
  bool is_date;
};

struct making {
  struct planner *planner;
  struct formula *formula;
  const struct formula_leaf *leaves;
  int leaf_count;
};

static bool may_collate(const struct expr *expr) {
  if (expr->kind != EXPR_FUNCTION)
    return expr->kind >= EXPR_EQUAL && expr->kind <= EXPR_IN_LIST;
  return strcmp(expr->text, "min") == 0 || strcmp(expr->text, "max") == 0 ||
         strcmp(expr->text, "nullif") == 0;
}

/* The application may give its functions and collations another meaning at any time. */
static bool call_lasts(const struct call_site *site, bool is_date) {
  const struct expr *expr = site->expr;
  for (int i = 0; i < expr->argument_count; i++)
    if ((may_collate(expr) && !collation_is_binary(expr->arguments[i]->collation)) ||
        (is_date && site->constants[i] && date_reads_clock(site->constants[i], 1)))
      return false;
  if (expr->kind != EXPR_FUNCTION)
    return true;
  bool is_of_now = strcmp(expr->text, "strftime") == 0 && expr->argument_count == 1;
  return expr->built_in && expr->deterministic && !is_of_now;
}

static int step_for(struct making *making, const struct expr *expr);

static void make_call(struct making *making, struct formula_step *step) {
  struct arena *arena = making->planner->arena;
  struct formula *formula = making->formula;
  const struct expr *expr = step->expr;
  size_t count = (size_t)expr->argument_count;
  const struct value **constants = (const struct value **)arena_array(arena, count, sizeof(void *));
  step->input_count = expr->argument_count;
  step->inputs = arena_array(arena, count, sizeof *step->inputs);
  for (size_t i = 0; i < count; i++) {
    step->inputs[i] = step_for(making, expr->arguments[i]);
    constants[i] = formula->steps[step->inputs[i]].constant;
    int read = step->inputs[i] < formula->value_count
                   ? coarsen_bytes_read(making->planner, expr, (int)i)
                   : 0;
    formula->time_bytes = read > formula->time_bytes ? read : formula->time_bytes;
  }
  if (count > MOST_ARGUMENTS)
    formula->is_lasting = false;
  struct call_site site = {arena, formula->dialect, expr, constants};
  step->native = native_of(expr);
  if (step->native && step->native->prepare && !(step->prepared = step->native->prepare(&site)))
    step->native = NULL;
  step->is_date = native_is_date(expr);
  formula->is_lasting &= call_lasts(&site, step->is_date);
  formula->is_native &= step->native && formula->is_lasting;
}

static int step_for(struct making *making, const struct expr *expr) {
  struct planner *planner = making->planner;
  struct formula *formula = making->formula;
  for (int i = 0; i < making->leaf_count; i++)
    if (making->leaves[i].expr == expr)
      return making->leaves[i].value;
  for (int i = formula->value_count; i < formula->step_count; i++)
    if (expr_equal(formula->steps[i].expr, expr))
      return i;
  struct formula_step step = {.expr = expr};
  if (expr_is_constant(expr)) {
    struct value *constant = ARENA_NEW(planner->arena, struct value);
    *constant = evaluate_constant(planner, expr);
    formula->setting = hash_with_value(formula->setting, constant);
    step.constant = constant;
  } else {
    make_call(making, &step);
  }
  ARENA_PUSH(planner->arena, formula->steps, formula->step_count, step);
  return formula->step_count - 1;
}

const struct formula *formula_of(struct planner *planner, const struct expr *expr,
                                 const struct formula_leaf *leaves, int leaf_count) {
  struct formula *formula = ARENA_NEW(planner->arena, struct formula);
  const struct dialect *dialect = evaluate_dialect(planner, expr);
  *formula = (struct formula){.dialect = dialect,
                              .is_native = true,
                              .is_lasting = true,
                              .setting = hash_bytes(dialect, sizeof *dialect)};
  for (int i = 0; i < leaf_count; i++)
    if (leaves[i].value >= formula->value_count)
      formula->value_count = leaves[i].value + 1;
  do
    ARENA_PUSH(planner->arena, formula->steps, formula->step_count, (struct formula_step){0});
  while (formula->step_count < formula->value_count);
  step_for(&(struct making){planner, formula, leaves, leaf_count}, expr);
  return formula;
}

const struct formula *formula_of_native(struct arena *arena, const struct native *native) {
  static const struct dialect unlimited = {.most_bytes = INT64_MAX};
  struct formula *formula = ARENA_NEW(arena, struct formula);
  *formula = (struct formula){arena_array(arena, 2, sizeof *formula->steps),
                              2,
                              1,
                              .dialect = &unlimited,
                              .is_native = true,
                              .is_lasting = true};
  formula->steps[1] =
      (struct formula_step){.native = native, .inputs = ARENA_NEW(arena, int), .input_count = 1};
  return formula;
}

struct workspace workspace_open(const struct formula *formula) {
  size_t count = (size_t)formula->step_count;
  struct workspace workspace = {formula, calloc(count + MOST_ARGUMENTS, sizeof(struct value)),
                                .spaces = calloc(count, sizeof(struct buffer))};
  workspace.failed = !workspace.values || !workspace.spaces;
  for (size_t i = 0; i < count && !workspace.failed; i++)
    if (formula->steps[i].constant)
      workspace.values[i] = *formula->steps[i].constant;
  workspace.arguments = workspace.failed ? NULL : workspace.values + count;
  return workspace;
}

void workspace_close(struct workspace *workspace) {
  for (int i = 0; workspace->spaces && i < workspace->formula->step_count; i++)
    buffer_free(&workspace->spaces[i]);
  free(workspace->spaces);
  free(workspace->values);
}

static const struct value *arguments_of(struct workspace *workspace,
                                        const struct formula_step *step) {
  if (step->input_count == 1)
    return &workspace->values[*step->inputs];
  for (int i = 0; i < step->input_count; i++)
    workspace->arguments[i] = workspace->values[step->inputs[i]];
  return workspace->arguments;
}

static struct value run_call(struct workspace *workspace, const struct formula_step *step,
                             const struct value *in, struct buffer *space) {
  int count = step->input_count;
  unsigned types = 0;
  for (int i = 0; i < count; i++)
    types |= 1U << in[i].type;
  const struct native *native = step->native;
  if (!native || (native->takes != TAKES_ANYTHING && types & 1U << undecided().type))
    return undecided();
  if (native->takes == TAKES_VALUES && types & 1U << SQLITE_NULL)
    return value_null();
  space->length = 0;
  struct value result = native->compute(
      &(struct native_call){in, count, step->prepared, workspace->formula->dialect, space});
  workspace->failed |= space->failed;
  return result;
}

struct value formula_run(struct workspace *workspace, struct value value) {
  const struct formula *formula = workspace->formula;
  workspace->values[0] = value;
  for (int i = formula->value_count; i < formula->step_count; i++) {
    const struct formula_step *step = &formula->steps[i];
    if (step->constant)
      continue;
    const struct value *in = arguments_of(workspace, step);
    workspace->values[i] = run_call(workspace, step, in, &workspace->spaces[i]);
    if (step->is_date && is_undecided(&workspace->values[i]))
      workspace->read_clock |= date_reads_clock(in, step->input_count);
  }
  return workspace->values[formula->step_count - 1];
}

static void close_workspace(void *workspace) {
  workspace_close(workspace);
}

struct value formula_apply(struct arena *arena, const struct formula *formula, struct value value) {
  struct workspace *workspace = ARENA_NEW(arena, struct workspace);
  *workspace = workspace_open(formula);
  arena_defer(arena, close_workspace, workspace);
  if (!workspace->failed)
    value = formula_run(workspace, value);
  if (workspace->failed)
    arena_check(arena, error_no_memory(arena->error));
  return value;
}
