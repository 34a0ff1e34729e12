#include "plan/refine.h"

#include "plan/split.h"

#include <math.h>

#define SHARE_UNIT 1e-9

struct refining {
  struct planner *planner;
  const struct pipeline *original;
  const int *bits;
  int count;
  struct refined result;
};

/* What leading bits tell of a condition: it is false unless `maybe`, and true if `sure`. */
struct estimate {
  struct node *maybe, *sure;
  bool approximate; /* they come from some leading bits */
};

static struct node *either(struct planner *planner, struct node *sure, struct node *exact,
                           double share, double chance) {
  return node_intern(planner->nodes, (struct node){.op = OP_EITHER,
                                                   .bits = (uint64_t)(share / SHARE_UNIT),
                                                   .operand_count = 2,
                                                   .operands = OPERANDS(sure, exact),
                                                   .high = 1,
                                                   .scattered = true,
                                                   .chance = fmin(fmax(chance, 1e-9), 1)});
}

struct node *refine_late(struct planner *planner, struct node *condition) {
  return either(planner, planner->zero, condition, 1, condition->chance);
}

double refine_share(const struct node *node) {
  return (double)node->bits * SHARE_UNIT;
}

/* The leading bits of a code, if it is that of a scanned column which is to be split. */
static struct node *leading_bits(const struct refining *refining, const struct node *code) {
  const struct array *array = code->array;
  if (code->op != OP_LOAD || array->kind != ARRAY_COLUMN || array->number >= refining->count ||
      array->input != refining->original->input ||
      code->operands[0] != refining->original->steps.row)
    return NULL;
  int bits = refining->bits[array->number];
  if (bits == 0 || bits >= layout_bits(array->layout))
    return NULL;
  return split_leading(refining->planner, array->input, array->layout, bits);
}

static struct node *bucket_range(struct planner *planner, struct node *bucket,
                                 struct code_span span, double chance) {
  return node_in_range(planner->nodes, bucket, width_for(bucket->array->layout->high + 1),
                       span.first, span.count, chance);
}

static struct estimate estimate_range(const struct refining *refining, struct node *range) {
  struct node *bucket = leading_bits(refining, range->operands[0]);
  if (!bucket)
    return (struct estimate){refining->planner->one, refining->planner->zero, false};
  const struct layout *leading = bucket->array->layout;
  struct code_span maybe, sure;
  leading_ranges(leading, (struct code_span){range->operands[1]->bits, range->operands[2]->bits},
                 &maybe, &sure);
  double open = (double)(maybe.count - sure.count) / ((double)leading->high + 1);
  /* Doubles crowd into the few buckets of their usual exponents. */
  if (leading->whole->kind == LAYOUT_DOUBLE)
    open = fmin(open * 1024, 0.5);
  return (struct estimate){bucket_range(refining->planner, bucket, maybe, range->chance + open / 2),
                           bucket_range(refining->planner, bucket, sure, range->chance - open / 2),
                           true};
}

/* It looks only so deep, since nodes that are shared would be visited again and again. */
static struct estimate estimate(const struct refining *refining, struct node *node, int depth) {
  struct nodes *nodes = refining->planner->nodes;
  if (node->op == OP_IN_RANGE)
    return estimate_range(refining, node);
  if (depth == 0 || (node->op != OP_NOT && node->op != OP_AND && node->op != OP_OR))
    return (struct estimate){refining->planner->one, refining->planner->zero, false};
  struct estimate a = estimate(refining, node->operands[0], depth - 1);
  if (node->op == OP_NOT)
    return (struct estimate){node_not(nodes, a.sure), node_not(nodes, a.maybe), a.approximate};
  struct estimate b = estimate(refining, node->operands[1], depth - 1);
  struct node *(*combine)(struct nodes *, struct node *, struct node *) =
      node->op == OP_AND ? node_and : node_or;
  return (struct estimate){combine(nodes, a.maybe, b.maybe), combine(nodes, a.sure, b.sure),
                           a.approximate || b.approximate};
}

/* The code from which a probe's slot is computed as code + *offset, or NULL. */
static const struct node *probed_code(const struct node *slot, uint64_t *offset) {
  const struct node *null = NULL;
  if (slot->op == OP_SELECT && slot->operands[2]->op == OP_CLAMP &&
      slot->operands[1] == slot->operands[2]->operands[1]) {
    null = slot->operands[0];
    slot = slot->operands[2];
  }
  if (slot->op == OP_CLAMP)
    slot = slot->operands[0];
  *offset = 0;
  for (; slot->op == OP_ADD || (slot->op == OP_CONVERT && slot->type != MACHINE_DOUBLE);
       slot = slot->operands[0]) {
    const struct node *amount = slot->op == OP_ADD ? slot->operands[1] : NULL;
    if (amount && (amount->op != OP_ARGUMENT || amount->low != amount->high))
      return NULL;
    *offset += amount ? amount->bits : 0;
  }
  bool guarded =
      slot->op == OP_LOAD && slot->array->layout && (null || !slot->array->layout->nullable);
  return guarded ? slot : NULL;
}

static const struct pipeline *builder_of(const struct plan *plan, const struct array *bits) {
  for (int i = 0; i < plan->pipeline_count; i++)
    if (plan->pipelines[i]->sink == SINK_JOIN_TABLE && plan->pipelines[i]->join_table->bits == bits)
      return plan->pipelines[i];
  return NULL;
}

/* A probe of a bitmap that has a bit for each bucket in which some key would find a row; or NULL.
 * The inner side is scanned once more to make it. */
static struct node *probe_buckets(struct refining *refining, const struct node *hit) {
  struct planner *planner = refining->planner;
  struct nodes *nodes = planner->nodes;
  uint64_t offset;
  const struct pipeline *build = hit->op == OP_BIT ? builder_of(planner->plan, hit->array) : NULL;
  const struct node *code = build ? probed_code(hit->operands[0], &offset) : NULL;
  struct node *bucket =
      code && layout_bits(code->array->layout) < 32 ? leading_bits(refining, code) : NULL;
  if (!bucket)
    return NULL;
  const struct layout *leading = bucket->array->layout;
  int64_t count = (int64_t)(leading->high - leading->low) + 1;
  struct node *slot =
      node_offset(nodes, build->join_table->slot, (int64_t)(0 - offset - leading->whole->low));
  slot = node_binary(nodes, OP_CLAMP, slot, node_argument(nodes, count << leading->shift));
  slot = node_binary(nodes, OP_SHIFT_RIGHT, slot, node_argument(nodes, leading->shift));
  struct pipeline helper = *build;
  helper.description = "a bitmap of leading bits";
  helper.join_table = ARENA_NEW(planner->arena, struct join_table);
  helper.join_table->slot = node_offset(nodes, slot, (int64_t)leading->low);
  helper.join_table->bits =
      planner_array(planner, (struct array){ARRAY_CLEARED, 4, .count = (size_t)count / 32 + 2});
  ARENA_PUSH(planner->arena, refining->result.helpers, refining->result.helper_count, helper);
  struct node *maybe = node_bit(nodes, helper.join_table->bits, bucket);
  maybe->chance = fmax(1 - pow(1 - hit->chance, build->rows / (double)count), hit->chance);
  return maybe;
}

/* A join's range of keys need not be exact, since its probe follows. */
static struct node *key_buckets(struct refining *refining, struct node *filter) {
  struct pipeline *pipeline = &refining->result.pipeline;
  for (int i = 0; i < pipeline->key_range_count; i++) {
    struct key_range *range = &pipeline->key_ranges[i];
    if (range->filter != filter)
      continue;
    struct node *bucket = leading_bits(refining, filter->operands[0]);
    if (bucket)
      range->filter =
          bucket_range(refining->planner, bucket, (struct code_span){0}, filter->chance);
    range->leading = bucket ? bucket->array->layout : NULL;
    return range->filter;
  }
  return NULL;
}

static void add_filter(struct planner *planner, struct steps *steps, struct node *condition) {
  if (condition && !node_is(condition, 1))
    ARENA_PUSH(planner->arena, steps->items, steps->count, (struct step){.condition = condition});
}

static void add_steps(struct planner *planner, struct steps *steps, const struct step *items,
                      int first, int end) {
  for (int i = first; i < end; i++)
    ARENA_PUSH(planner->arena, steps->items, steps->count, items[i]);
}

/* The filters become: those that read in order, probes of buckets, the others, and refinements. */
struct refined refine_pipeline(struct planner *planner, const struct pipeline *pipeline,
                               const int *bits, int count) {
  enum {
    DEPTH = 8
  };
  struct refining refining = {planner, pipeline, bits, count, .result.pipeline = *pipeline};
  struct pipeline *result = &refining.result.pipeline;
  result->key_ranges = (void *)arena_copy(planner->arena, pipeline->key_ranges,
                                          pipeline->key_range_count * sizeof(struct key_range));
  const struct steps *steps = &pipeline->steps;
  struct steps first = {.row = steps->row}, later[3] = {0};
  int index = 0;
  for (; index < steps->count && !steps->items[index].first; index++) {
    struct node *exact = steps->items[index].condition, *keys = key_buckets(&refining, exact);
    struct estimate known = keys ? (struct estimate){0} : estimate(&refining, exact, DEPTH);
    struct node *filter = keys ? keys : known.approximate ? known.maybe : exact;
    struct node *probe = probe_buckets(&refining, exact);
    if (probe)
      filter = either(planner, planner->zero, exact, 1, exact->chance / probe->chance);
    add_filter(planner, node_is_sequential(filter, steps->row) ? &first : &later[1], filter);
    add_filter(planner, &later[0], probe);
    if (known.approximate)
      add_filter(planner, &later[2],
                 either(planner, known.sure, exact,
                        fmax(1 - known.sure->chance / known.maybe->chance, 0),
                        exact->chance / known.maybe->chance));
  }
  for (int i = 0; i < COUNT_OF(later); i++)
    add_steps(planner, &first, later[i].items, 0, later[i].count);
  add_steps(planner, &first, steps->items, index, steps->count);
  result->steps = first;
  return refining.result;
}
