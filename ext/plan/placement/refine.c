#include "plan/placement/refine.h"

#include "plan/placement/decomposition.h"

#include <math.h>

#define SHARE_UNIT 1e-9 /* so that a share fits 32 bits */

enum {
  DEPTH = 8
};

struct refining {
  struct planner *planner;
  const struct pipeline *original;
  const struct cut *cuts;
  int count;
  bool further; /* estimates are to read further bits too */
  struct refined result;
};

/* What leading bits tell of a condition: it is false unless `maybe`, and true if `sure`. */
struct estimate {
  struct node *maybe, *sure;
  bool approximate, further; /* they come from some leading bits, and from some further ones */
};

/* Both estimates go into `bits`, or the node of one trial would be taken for another's. */
static struct node *either(struct planner *planner, struct node *sure, struct node *exact,
                           double share, double chance) {
  chance = fmin(fmax(chance, SHARE_UNIT), 1);
  uint64_t bits = (uint64_t)(chance / SHARE_UNIT) << 32 | (uint64_t)(fmin(share, 1) / SHARE_UNIT);
  return node_intern(planner->nodes, (struct node){.op = OP_EITHER,
                                                   .bits = bits,
                                                   .operand_count = 2,
                                                   .operands = OPERANDS(sure, exact),
                                                   .high = 1,
                                                   .scattered = true,
                                                   .chance = chance});
}

struct node *refine_late(struct planner *planner, struct node *condition) {
  return either(planner, planner->zero, condition, 1, condition->chance);
}

double refine_share(const struct node *node) {
  return (uint32_t)node->bits * SHARE_UNIT;
}

/* The leading bits of a code, if it is that of a scanned column which is to be split. */
static struct node *leading_bits(const struct refining *refining, const struct node *code) {
  const struct array *array = code->array;
  if (code->op != OP_LOAD || array->kind != ARRAY_COLUMN || array->number >= refining->count ||
      array->input != refining->original->input ||
      code->operands[0] != refining->original->steps.row)
    return NULL;
  int bits = refining->cuts[array->number].bits;
  if (bits == 0 || bits >= layout_bits(array->layout))
    return NULL;
  return decomposition_leading(refining->planner, array->input, array->layout, bits);
}

static struct node *bucket_range(struct planner *planner, struct node *bucket,
                                 const struct layout *leading, struct code_span span,
                                 double chance) {
  return node_in_range(planner->nodes, bucket, width_for(leading->high + 1), span.first, span.count,
                       chance);
}

static struct estimate estimate_range(const struct refining *refining, struct node *range) {
  struct node *bucket = leading_bits(refining, range->operands[0]);
  if (!bucket)
    return (struct estimate){refining->planner->one, refining->planner->zero, false, false};
  const struct layout *leading = bucket->array->layout;
  int further = refining->further ? refining->cuts[range->operands[0]->array->number].further : 0;
  if (further)
    bucket = decomposition_further(refining->planner, bucket, further, &leading);
  struct code_span maybe, sure;
  leading_ranges(leading, (struct code_span){range->operands[1]->bits, range->operands[2]->bits},
                 &maybe, &sure);
  double open = (double)(maybe.count - sure.count) / ((double)leading->high + 1);
  /* Doubles crowd into the few buckets of their usual exponents. */
  if (leading->whole->kind == LAYOUT_DOUBLE)
    open = fmin(open * 1024, 0.5);
  return (struct estimate){
      bucket_range(refining->planner, bucket, leading, maybe, range->chance + open / 2),
      bucket_range(refining->planner, bucket, leading, sure, range->chance - open / 2), true,
      further > 0};
}

/* It looks only so deep, since nodes that are shared would be visited again and again. */
static struct estimate estimate(const struct refining *refining, struct node *node, int depth) {
  struct nodes *nodes = refining->planner->nodes;
  if (node->op == OP_IN_RANGE)
    return estimate_range(refining, node);
  if (depth == 0 || (node->op != OP_NOT && node->op != OP_AND && node->op != OP_OR))
    return (struct estimate){refining->planner->one, refining->planner->zero, false, false};
  struct estimate a = estimate(refining, node->operands[0], depth - 1);
  if (node->op == OP_NOT)
    return (struct estimate){node_not(nodes, a.sure), node_not(nodes, a.maybe), a.approximate,
                             a.further};
  struct estimate b = estimate(refining, node->operands[1], depth - 1);
  struct node *(*combine)(struct nodes *, struct node *, struct node *) =
      node->op == OP_AND ? node_and : node_or;
  return (struct estimate){combine(nodes, a.maybe, b.maybe), combine(nodes, a.sure, b.sure),
                           a.approximate || b.approximate, a.further || b.further};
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

/* At most: keys with gaps crowd into few buckets. */
static double keys_in_bucket(const struct layout *leading, double keys) {
  return fmax(fmin(ldexp(1, leading->shift), keys), 1);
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
  maybe->chance = 1 - pow(1 - hit->chance, keys_in_bucket(leading, build->rows));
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
    if (!bucket)
      return filter;
    range->leading = bucket->array->layout;
    range->share =
        fmin(range->share + keys_in_bucket(range->leading, range->keys) / range->keys, 1);
    return range->filter = bucket_range(refining->planner, bucket, range->leading,
                                        (struct code_span){0}, filter->chance);
  }
  return NULL;
}

/* Whether a range of keys is expected to do for this probe what a bitmap of buckets would. */
static bool is_narrowed(const struct pipeline *pipeline, const struct node *hit) {
  for (int i = 0; i < pipeline->key_range_count; i++)
    if (pipeline->key_ranges[i].hit == hit)
      return pipeline->key_ranges[i].share < 1;
  return false;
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

/* What settles `exact` for the rows that passed `known.maybe`. */
static void add_refinement(const struct refining *refining, struct steps *steps, struct node *exact,
                           struct estimate known) {
  struct planner *planner = refining->planner;
  struct refining closer = *refining;
  closer.further = true;
  struct estimate fine = estimate(&closer, exact, DEPTH);
  double left = known.maybe->chance;
  struct node *sure = known.sure;
  if (fine.further) {
    add_filter(planner, steps,
               either(planner, sure, fine.maybe, fmax(1 - sure->chance / left, 0),
                      fine.maybe->chance / left));
    left = fine.maybe->chance;
    sure = either(planner, sure, fine.sure, fmax(1 - sure->chance / left, 0), fine.sure->chance);
  }
  add_filter(planner, steps,
             either(planner, sure, exact, fmax(1 - sure->chance / left, 0), exact->chance / left));
}

/* The filters become: those that read in order, probes of buckets, the others, and refinements. */
struct refined refine_pipeline(struct planner *planner, const struct pipeline *pipeline,
                               const struct cut *cuts, int count) {
  struct refining refining = {planner, pipeline, cuts, count, .result.pipeline = *pipeline};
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
    struct node *probe = is_narrowed(result, exact) ? NULL : probe_buckets(&refining, exact);
    if (probe)
      filter = either(planner, planner->zero, exact, 1, exact->chance / probe->chance);
    add_filter(planner, node_is_sequential(filter, steps->row) ? &first : &later[1], filter);
    add_filter(planner, &later[0], probe);
    if (known.approximate)
      add_refinement(&refining, &later[2], exact, known);
  }
  for (int i = 0; i < COUNT_OF(later); i++)
    add_steps(planner, &first, later[i].items, 0, later[i].count);
  add_steps(planner, &first, steps->items, index, steps->count);
  result->steps = first;
  return refining.result;
}
