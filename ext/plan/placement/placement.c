#include "plan/placement/placement.h"

#include "column/batch.h"
#include "column/cache.h"
#include "column/opened_layout.h"
#include "plan/placement/decomposition.h"
#include "plan/placement/refine.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What a kernel's lone read of host memory costs, in bytes of a plain copy. */
#define BYTES_A_READ 80
/* A column comes in passes if the reads in place would add up to so many times its bytes. */
#define PASSES_FROM 1.7
/* A split has to leave no more than this share of the traffic, since estimates err, and its own
 * work on the device is as slow as so many bytes of traffic for each row. */
#define SPLIT_GAIN 0.75
#define SPLIT_BYTES_A_ROW 0.05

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
  const struct pipeline *visiting;
  double traffic;
};

void plan_pack(struct plan *plan) {
  plan->planner->is_for_gpu = true;
  for (int i = 0; i < plan->array_count; i++)
    if (plan->arrays[i]->kind == ARRAY_COLUMN)
      plan->arrays[i]->packed_bits = layout_packing(plan->arrays[i]->layout, true);
}

static double row_bytes(const struct array *array) {
  return array->packed_bits ? array->packed_bits / 8.0 : layout_row_bytes(array->layout);
}

static double column_bytes(const struct array *array) {
  return row_bytes(array) * (double)array->input->source->rows;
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
  return plan->pipeline_count + (plan->top.histogram != NULL);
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
  demand->scanned += demand->pipeline == trial->pipeline ? 0 : trial->visiting->rows;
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
  if (node->steps)
    visit(trial, node->folded, visit_steps(trial, node->steps, rows, false), false);
  for (int i = 0; i < node->operand_count; i++) {
    bool late = node->op == OP_EITHER && i == 1;
    visit(trial, node->operands[i], late ? rows * refine_share(node) : rows, sure && !late);
  }
  visit(trial, node->binding, rows, sure);
}

/* A range of keys drops only rows that its probe would. */
static double chance_of(const struct pipeline *pipeline, const struct node *condition) {
  for (int i = 0; i < pipeline->key_range_count; i++) {
    const struct key_range *range = &pipeline->key_ranges[i];
    if (condition == range->filter)
      return range->share;
    if (condition == range->hit)
      return condition->chance / range->share;
  }
  return condition->chance;
}

/* Returns the rows that are left. */
static double visit_steps(struct trial *trial, const struct steps *steps, double rows, bool sure) {
  for (int i = 0; i < steps->count; i++) {
    const struct step *step = &steps->items[i];
    visit(trial, step->first, rows, sure);
    visit(trial, step->condition, rows, sure);
    rows *= step->first ? 1 : chance_of(trial->visiting, step->condition);
  }
  return rows;
}

static void visit_pipeline(struct trial *trial, const struct pipeline *pipeline) {
  trial->pipeline++;
  trial->visiting = pipeline;
  /* The scan sets its row, so what that is bound to elsewhere is not read here. */
  trial->visited[pipeline->steps.row->number] = trial->pipeline;
  double rows = visit_steps(trial, &pipeline->steps, pipeline->rows, true);
  const struct group_table *group_table =
      pipeline->sink == SINK_GROUP_TABLE ? pipeline->group_table : NULL;
  if (pipeline->sink == SINK_JOIN_TABLE)
    visit(trial, pipeline->join_table->slot, rows, true);
  for (int i = 0; group_table && i < group_table->key_count; i++)
    visit(trial, group_table->keys[i], rows, true);
  for (int i = 0; group_table && i < group_table->accumulator_count; i++)
    visit(trial, group_table->accumulators[i].value, rows, true);
  for (int i = 0; i < pipeline->word_count; i++)
    visit(trial, pipeline->words[i], rows, true);
}

/* Text, and the inner side of a join, are read at any place. */
static bool is_read_in_order(const struct array *array) {
  return !array->input->whole && array->layout->kind != LAYOUT_TEXT;
}

static double scanned_bytes(const struct demand *demand) {
  return demand->scanned * row_bytes(demand->array);
}

static bool is_streamed(const struct demand *demand) {
  return is_read_in_order(demand->array) && !demand->array->layout->finer &&
         demand->reads * BYTES_A_READ > PASSES_FROM * scanned_bytes(demand);
}

/* Reads that fall close together share a transfer. */
static double traffic_of(const struct demand *demand) {
  double lone = demand->reads * BYTES_A_READ, all = scanned_bytes(demand);
  if (!is_read_in_order(demand->array) || all == 0)
    return lone;
  return is_streamed(demand) ? all : -all * expm1(-lone / all);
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
  for (int i = 0; i < count && (double)(rows + batches[i].rows) * row_bytes(array) <= bytes; i++)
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
    bytes -= (double)array->device_rows * row_bytes(array);
    array->residence = array->device_rows == rows ? ON_DEVICE
                       : is_streamed(demand)      ? IN_PASSES
                                                  : IN_PLACE;
    if (array->residence != ON_DEVICE)
      trial->traffic += traffic_of(demand) * (double)(rows - array->device_rows) / (double)rows;
    passes |= array->residence == IN_PASSES;
  }
  return passes;
}

static struct trial try_splits(struct planner *planner, const struct cut *cuts, int count,
                               struct memory_budget budget) {
  struct arena *arena = planner->arena;
  const struct plan *plan = planner->plan;
  struct trial trial = {
      planner, .refined = arena_array(arena, (size_t)pipeline_count(plan), sizeof *trial.refined)};
  for (int i = 0; i < pipeline_count(plan); i++) {
    const struct pipeline *pipeline = pipeline_at(plan, i);
    trial.refined[i] = pipeline->input ? refine_pipeline(planner, pipeline, cuts, count)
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

struct search {
  struct planner *planner;
  struct memory_budget budget;
  struct cut *cuts; /* for each of the first `count` arrays */
  bool *by_hand;
  int count;
  double least; /* the traffic with those cuts */
};

static void try_cut(struct search *search, int number, struct cut cut) {
  struct cut before = search->cuts[number];
  if (cut.bits == 0 || (cut.bits == before.bits && cut.further == before.further))
    return;
  search->cuts[number] = cut;
  double traffic = try_splits(search->planner, search->cuts, search->count, search->budget).traffic;
  double rows = (double)search->planner->plan->arrays[number]->input->source->rows;
  bool adds_work = !before.bits || (cut.further && !before.further);
  if (traffic < (adds_work ? search->least * SPLIT_GAIN - rows * SPLIT_BYTES_A_ROW : search->least))
    search->least = traffic;
  else
    search->cuts[number] = before;
}

/* Tries each column in turn at each width, twice, since one split may make room for another. What
 * room is left then goes to further bits. */
static void search_cuts(struct search *search) {
  for (int turn = 0; turn < 3 * search->count && search->least > 0; turn++) {
    int number = turn % search->count, bits = search->cuts[number].bits;
    const struct array *array = search->planner->plan->arrays[number];
    const struct layout *layout = array->layout;
    if (search->by_hand[number] || !may_split(array) || array->input->whole)
      continue;
    bool last = turn >= 2 * search->count;
    for (int width = 1; width <= 2 && !last; width++)
      try_cut(search, number, (struct cut){bits_for_width(layout, width), 0});
    for (int further = 1; further <= 4 && last && bits + further < layout_bits(layout);
         further *= 2)
      try_cut(search, number, (struct cut){bits, further});
  }
}

/* Equal for runs that read the same columns as often, with the same memory. */
static struct hash search_key(const struct search *search, const struct trial *unsplit) {
  struct hash key = hash_bytes(search->cuts, (size_t)search->count * sizeof *search->cuts);
  for (int i = 0; i < unsplit->order; i++) {
    const struct demand *demand = &unsplit->demands[i];
    const double numbers[] = {demand->array->number, demand->reads, demand->scanned,
                              search->budget.bytes, (double)search->budget.batch_rows};
    key = hash_extend(key, numbers, sizeof numbers);
    key = hash_extend(key, &demand->array->layout->identity, sizeof key);
  }
  return cache_key(key, "cuts", 0);
}

/* The search takes longer than many a query, so its result is remembered. */
static struct trial choose_cuts(struct search *search, struct trial unsplit) {
  size_t bytes = (size_t)search->count * sizeof *search->cuts;
  const void *before = arena_copy(search->planner->arena, search->cuts, bytes);
  struct hash key = search_key(search, &unsplit);
  if (!cache_read_note(key, search->cuts, bytes)) {
    search->least = unsplit.traffic;
    search_cuts(search);
    cache_write_note(key, search->cuts, bytes);
  } else if (memcmp(before, search->cuts, bytes) == 0) {
    return unsplit;
  }
  return try_splits(search->planner, search->cuts, search->count, search->budget);
}

static bool reads_in_place(const struct node *node, int depth) {
  if (node->array && node->array->residence == IN_PLACE)
    return true;
  for (int i = 0; i < node->operand_count && depth > 0; i++)
    if (reads_in_place(node->operands[i], depth - 1))
      return true;
  return false;
}

/* A filter that reads over the bus goes after those that do not, and sees only the rows they leave.
 */
static void delay_filters(struct planner *planner, struct steps *steps) {
  enum {
    DEPTH = 8
  };
  int near = 0;
  for (int i = 0; i < steps->count && !steps->items[i].first; i++) {
    struct step step = steps->items[i];
    if (!reads_in_place(step.condition, DEPTH)) {
      memmove(&steps->items[near + 1], &steps->items[near], (size_t)(i - near) * sizeof step);
      steps->items[near++] = step;
    } else if (step.condition->op != OP_EITHER) {
      steps->items[i].condition = refine_late(planner, step.condition);
    }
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
      trial->demands[i].array->first_byte = node_mutable_argument(planner->nodes, 0, INT64_MAX);
  plan->node_count = planner->nodes->count;
}

static int bits_by_hand(const struct planner *planner, const struct array *array) {
  return may_split(array)
             ? decomposition_by_hand(planner->request.connection, array->input->relation->table,
                                     array->layout->column)
             : 0;
}

void plan_place(struct plan *plan, struct memory_budget budget) {
  struct planner *planner = plan->planner;
  int count = plan->array_count;
  struct search search = {planner, budget, .count = count,
                          .cuts = arena_array(planner->arena, (size_t)count, sizeof *search.cuts),
                          .by_hand = arena_array(planner->arena, (size_t)count, sizeof(bool))};
  bool any = false;
  for (int i = 0; i < count; i++)
    any |= search.by_hand[i] = (search.cuts[i].bits = bits_by_hand(planner, plan->arrays[i])) > 0;
  double columns, tables;
  plan_bytes(plan, &columns, &tables);
  if (any || columns > budget.bytes) {
    struct trial trial = try_splits(planner, search.cuts, count, budget);
    if (trial.traffic > 0 && planner->request.connection->decompose == DECOMPOSE_AUTO)
      trial = choose_cuts(&search, trial);
    adopt(&trial);
  }
  /* Bounds and operators follow the last choice, and so must not replace it. */
  for (int i = 0; i < count && !planner->request.block->approximate; i++)
    if (may_split(plan->arrays[i]))
      layout_opened(plan->arrays[i]->layout)->chosen_bits =
          search.by_hand[i] ? 0 : search.cuts[i].bits;
}
