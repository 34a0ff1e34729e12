#include "plan/placement.h"

#include "plan/refine.h"
#include "plan/split.h"
#include "store/batch.h"
#include "store/opened_layout.h"

#include <math.h>
#include <stdlib.h>

/* What a kernel's read of one code from host memory costs, in bytes of a plain copy. */
#define BYTES_A_READ 48
/* A split has to leave no more than this share of the traffic, since estimates err. */
#define SPLIT_GAIN 0.75

/* How a plan reads one column. */
struct demand {
  struct array *array;
  double reads;   /* of single codes */
  double scanned; /* rows, by the pipelines that read it at all */
  int pipeline;   /* the last of those, from 1 */
  int order;      /* of first reading */
};

/* The plan with some columns split, and what that costs. */
struct trial {
  struct planner *planner;
  struct refined *refined; /* for each pipeline */
  struct demand *demands;  /* by array, until they are sorted */
  int demand_count, order;
  int *visited; /* by node: the last pipeline that computed it, from 1 */
  int pipeline;
  double rows, traffic;
};

static double column_bytes(const struct array *array) {
  return layout_row_bytes(array->layout) * (double)array->input->source->rows;
}

void plan_bytes(const struct plan *plan, double *columns, double *tables) {
  *columns = *tables = 0;
  for (int i = 0; i < plan->array_count; i++) {
    const struct array *array = plan->arrays[i];
    if (array->kind == ARRAY_COLUMN)
      *columns += column_bytes(array);
    else if (array->kind == ARRAY_DEAD)
      *tables += (double)array->input->source->rows / 8;
    else
      *tables += (double)array->count * array->width;
  }
}

static int pipeline_count(const struct plan *plan) {
  return plan->pipeline_count + (plan->top.wanted > 0);
}

static struct pipeline *pipeline_at(const struct plan *plan, int index) {
  return index < plan->pipeline_count ? plan->pipelines[index] : plan->top.histogram;
}

static void note_read(struct trial *trial, const struct array *array, double rows) {
  struct demand *demand = &trial->demands[array->number];
  if (!demand->array) {
    demand->array = trial->planner->plan->arrays[array->number];
    demand->order = trial->order++;
  }
  demand->reads += rows;
  demand->scanned += demand->pipeline == trial->pipeline ? 0 : trial->rows;
  demand->pipeline = trial->pipeline;
}

static double visit_steps(struct trial *trial, const struct steps *steps, double rows, bool sure);

/* What is computed only now and then, without `sure`, may be needed again by what follows. Its mark
 * is negative. */
static void visit(struct trial *trial, const struct node *node, double rows, bool sure) {
  int *mark = node ? &trial->visited[node->number] : NULL;
  if (!mark || *mark == trial->pipeline || (!sure && *mark == -trial->pipeline))
    return;
  *mark = sure ? trial->pipeline : -trial->pipeline;
  if (node->array && node->array->kind == ARRAY_COLUMN)
    note_read(trial, node->array, rows);
  if (node->op == OP_EXISTS)
    visit_steps(trial, node->steps, rows, false);
  for (int i = 0; i < node->operand_count; i++) {
    bool late = node->op == OP_EITHER && i == 1;
    visit(trial, node->operands[i], late ? rows * refine_share(node) : rows, sure && !late);
  }
  visit(trial, node->binding, rows, sure);
}

/* Returns the rows that are left. */
static double visit_steps(struct trial *trial, const struct steps *steps, double rows, bool sure) {
  for (int i = 0; i < steps->count; i++) {
    const struct step *step = &steps->items[i];
    visit(trial, step->first, rows, sure);
    visit(trial, step->condition, rows, sure);
    rows *= step->first ? 1 : step->condition->chance;
  }
  return rows;
}

static void visit_pipeline(struct trial *trial, const struct pipeline *pipeline) {
  trial->pipeline++;
  trial->rows = pipeline->rows;
  /* The scan sets its row, so what that is bound to elsewhere is not read here. */
  trial->visited[pipeline->steps.row->number] = trial->pipeline;
  double rows = visit_steps(trial, &pipeline->steps, pipeline->rows, true);
  const struct grouping *grouping = pipeline->sink == SINK_GROUPING ? pipeline->grouping : NULL;
  if (pipeline->sink == SINK_JOIN_TABLE)
    visit(trial, pipeline->join_table->slot, rows, true);
  for (int i = 0; grouping && i < grouping->key_count; i++)
    visit(trial, grouping->keys[i], rows, true);
  for (int i = 0; grouping && i < grouping->accumulator_count; i++)
    visit(trial, grouping->accumulators[i].value, rows, true);
  for (int i = 0; i < pipeline->word_count; i++)
    visit(trial, pipeline->words[i], rows, true);
}

/* Text, and the inner side of a join, are read at any place, so they cannot come in passes. */
static bool is_streamed(const struct demand *demand) {
  const struct array *array = demand->array;
  return !array->input->whole && array->layout->kind != LAYOUT_TEXT &&
         demand->scanned * array->width < demand->reads * BYTES_A_READ;
}

static double traffic_of(const struct demand *demand) {
  return is_streamed(demand) ? demand->scanned * demand->array->width
                             : demand->reads * BYTES_A_READ;
}

/* Those that save most traffic for each byte come first. */
static int compare_demands(const void *left, const void *right) {
  const struct demand *a = left, *b = right;
  if (!a->array || !b->array)
    return !a->array - !b->array;
  double x = traffic_of(a) * column_bytes(b->array), y = traffic_of(b) * column_bytes(a->array);
  return x > y * 1.001 ? -1 : y > x * 1.001 ? 1 : a->order - b->order;
}

/* The rows of those first batches that fit. */
static int64_t rows_that_fit(struct planner *planner, const struct array *array, double bytes,
                             int64_t batch_rows) {
  const struct batch *batches;
  int count;
  arena_check(planner->arena,
              batch_divide(array->input->source, array->input->whole ? INT64_MAX : batch_rows,
                           &batches, &count, planner->arena->error));
  int64_t rows = 0;
  for (int i = 0;
       i < count && (double)(rows + batches[i].rows) * layout_row_bytes(array->layout) <= bytes;
       i++)
    rows += batches[i].rows;
  return rows;
}

/* Sets each residence, and says whether there are passes. */
static bool fill_device(struct trial *trial, double bytes, int64_t batch_rows) {
  bool passes = false;
  trial->traffic = 0;
  for (int i = 0; i < trial->order; i++) {
    const struct demand *demand = &trial->demands[i];
    struct array *array = demand->array;
    int64_t rows = array->input->source->rows;
    array->device_rows = rows_that_fit(trial->planner, array, bytes, batch_rows);
    bytes -= (double)array->device_rows * layout_row_bytes(array->layout);
    array->residence = array->device_rows == rows ? ON_DEVICE
                       : is_streamed(demand)      ? IN_PASSES
                                                  : IN_PLACE;
    if (array->residence != ON_DEVICE)
      trial->traffic += traffic_of(demand) * (double)(rows - array->device_rows) / (double)rows;
    passes |= array->residence == IN_PASSES;
  }
  return passes;
}

static struct trial try_splits(struct planner *planner, const int *bits, int count,
                               struct memory_budget budget) {
  struct arena *arena = planner->arena;
  const struct plan *plan = planner->plan;
  struct trial trial = {
      planner, .refined = arena_array(arena, (size_t)pipeline_count(plan), sizeof *trial.refined)};
  for (int i = 0; i < pipeline_count(plan); i++) {
    const struct pipeline *pipeline = pipeline_at(plan, i);
    trial.refined[i] = pipeline->input ? refine_pipeline(planner, pipeline, bits, count)
                                       : (struct refined){.pipeline = *pipeline};
  }
  trial.demands = arena_array(arena, (size_t)plan->array_count, sizeof *trial.demands);
  trial.visited = arena_array(arena, (size_t)planner->nodes->count, sizeof *trial.visited);
  for (int i = 0; i < pipeline_count(plan); i++) {
    for (int helper = 0; helper < trial.refined[i].helper_count; helper++)
      visit_pipeline(&trial, &trial.refined[i].helpers[helper]);
    visit_pipeline(&trial, &trial.refined[i].pipeline);
  }
  qsort(trial.demands, (size_t)plan->array_count, sizeof *trial.demands, compare_demands);
  if (fill_device(&trial, budget.bytes, budget.batch_rows))
    fill_device(&trial, budget.bytes - budget.pass_bytes, budget.batch_rows);
  return trial;
}

/* The most leading bits whose buckets, with NULL's, fit this width. */
static int bits_for_width(const struct layout *layout, int width) {
  int bits = 8 * width, shift = layout_bits(layout) - bits;
  if (width >= layout->width || shift <= 0)
    return 0;
  return bits - (layout->nullable && ((layout->high - layout->low) >> shift) + 1 == 1U << bits);
}

static bool may_split(const struct array *array) {
  return array->kind == ARRAY_COLUMN && array->layout->kind != LAYOUT_TEXT && !array->layout->whole;
}

/* Tries each column in turn at each width, twice, since one split may make room for another. */
static void choose_splits(struct planner *planner, int *bits, const bool *by_hand, int count,
                          struct memory_budget budget) {
  double least = try_splits(planner, bits, count, budget).traffic;
  for (int turn = 0; turn < 2 * count && least > 0; turn++) {
    int number = turn % count;
    const struct array *array = planner->plan->arrays[number];
    if (by_hand[number] || !may_split(array) || array->input->whole)
      continue;
    for (int width = 1; width <= 2; width++) {
      int before = bits[number];
      bits[number] = bits_for_width(array->layout, width);
      double traffic = bits[number] && bits[number] != before
                           ? try_splits(planner, bits, count, budget).traffic
                           : INFINITY;
      if (traffic < least * (before ? 1 : SPLIT_GAIN))
        least = traffic;
      else
        bits[number] = before;
    }
  }
}

static bool reads_in_place(const struct node *node, int depth) {
  if (node->array && node->array->residence == IN_PLACE)
    return true;
  for (int i = 0; i < node->operand_count && depth > 0; i++)
    if (reads_in_place(node->operands[i], depth - 1))
      return true;
  return false;
}

/* The first filters of a scan read every row, which one that reads over the bus must not. */
static void delay_filters(struct planner *planner, struct steps *steps) {
  enum {
    DEPTH = 8
  };
  for (int i = 0; i < steps->count && !steps->items[i].first; i++) {
    struct node **condition = &steps->items[i].condition;
    if ((*condition)->op != OP_EITHER && reads_in_place(*condition, DEPTH))
      *condition = refine_late(planner, *condition);
  }
}

static void adopt(const struct trial *trial) {
  struct planner *planner = trial->planner;
  struct plan *plan = planner->plan, before = *plan;
  plan->pipelines = NULL;
  plan->pipeline_count = 0;
  for (int i = 0; i < pipeline_count(&before); i++) {
    struct refined *refined = &trial->refined[i];
    struct pipeline *pipeline = pipeline_at(&before, i);
    *pipeline = refined->pipeline;
    if (pipeline->input)
      delay_filters(planner, &pipeline->steps);
    /* The histogram runs before the last pipeline, and after all others. */
    struct pipeline *last =
        i == before.pipeline_count ? plan->pipelines[--plan->pipeline_count] : pipeline;
    for (int helper = 0; helper < refined->helper_count; helper++)
      planner_add_pipeline(planner, &refined->helpers[helper]);
    ARENA_PUSH(planner->arena, plan->pipelines, plan->pipeline_count, last);
  }
  for (int i = 0; i < trial->order; i++)
    if (trial->demands[i].array->residence == IN_PASSES)
      trial->demands[i].array->first_row = node_knob(planner->nodes, 0, INT32_MAX);
  plan->node_count = planner->nodes->count;
}

static int bits_by_hand(const struct planner *planner, const struct array *array) {
  return may_split(array) ? split_by_hand(planner->request.connection,
                                          array->input->relation->table, array->layout->column)
                          : 0;
}

void plan_place(struct plan *plan, struct memory_budget budget) {
  struct planner *planner = plan->planner;
  int count = plan->array_count;
  int *bits = arena_array(planner->arena, (size_t)count, sizeof *bits);
  bool *by_hand = arena_array(planner->arena, (size_t)count, sizeof *by_hand), any = false;
  for (int i = 0; i < count; i++)
    any |= by_hand[i] = (bits[i] = bits_by_hand(planner, plan->arrays[i])) > 0;
  double columns, tables;
  plan_bytes(plan, &columns, &tables);
  if (columns > budget.bytes && planner->request.connection->decompose == DECOMPOSE_AUTO)
    choose_splits(planner, bits, by_hand, count, budget);
  /* Bounds and operators follow the last choice, and so must not replace it. */
  for (int i = 0; i < count && !planner->request.block->approximate; i++)
    if (may_split(plan->arrays[i]))
      layout_opened(plan->arrays[i]->layout)->chosen_bits = by_hand[i] ? 0 : bits[i];
  if (!any && columns <= budget.bytes)
    return;
  struct trial trial = try_splits(planner, bits, count, budget);
  adopt(&trial);
}
