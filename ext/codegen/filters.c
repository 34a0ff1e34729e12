#include "codegen/filters_state.h"

const char *filters_conjunction(const struct filters *filters, int first) {
  struct emitter *emitter = filters->emitter;
  const char *text = "1";
  for (int i = first; i < filters->taken; i++) {
    const char *part = emit_node(emitter, filters->conditions[i]);
    text = i == first ? part : arena_printf(emitter->arena, "%s & %s", text, part);
  }
  return text;
}

static void write_filter(const struct filters *filters, const char *name, int first) {
  struct emitter *emitter = filters->emitter;
  emit_open(emitter, "INLINE int %s(const struct query *q, const int row)", name);
  emit_line(emitter, "return %s;", filters_conjunction(filters, first));
  emit_close(emitter, 0);
}

void filters_write_list(struct filters *filters, const char *macro, int end) {
  struct emitter *emitter = filters->emitter;
  const char *list = "";
  while (filters->taken < end) {
    const char *name = arena_printf(emitter->arena, "filter%d", filters->taken);
    filters_take(filters);
    write_filter(filters, name, filters->taken - 1);
    list = arena_printf(emitter->arena, "%s X(%s)", list, name);
  }
  text_format(emitter->defines, "#define %s(X)%s\n", macro, list);
}

static void write_cpu_keep(struct filters *filters) {
  struct emitter *emitter = filters->emitter;
  const struct node *first = filters->conditions[0];
  if (first->op == OP_BIT) {
    text_format(emitter->defines, "#define KEEP_BITS %s\n", emit_array(emitter, first->array));
    emit_open(emitter, "INLINE uint keep_slot(const struct query *q, const int row)");
    emit_line(emitter, "return %s;", emit_node(emitter, first->operands[0]));
    emit_close(emitter, 0);
  }
  while (filters_next_is_sequential(filters))
    filters_take(filters);
  if (filters->taken == 0)
    filters_take(filters);
  write_filter(filters, "keep", 0);
}

static struct filters_written write_for_cpu(struct filters *filters) {
  struct emitter *emitter = filters->emitter;
  if (filters->count > 0)
    write_cpu_keep(filters);
  filters_write_list(filters, "LATE_FILTERS", filters->count);
  emitter->kernel->group_size = emitter->kernel->rows_an_item = 1;
  return (struct filters_written){filters->count, 0};
}

struct filters_written filters_write(struct emitter *emitter, const struct pipeline *pipeline,
                                     const struct device_traits *device) {
  struct filters filters = {.emitter = emitter, .pipeline = pipeline, .share = 1};
  const struct steps *steps = &pipeline->steps;
  for (int i = 0; pipeline->input && i < steps->count && !steps->items[i].first; i++)
    ARENA_PUSH(emitter->arena, filters.conditions, filters.count, steps->items[i].condition);
  struct filters_written written =
      device->is_gpu ? filters_write_for_gpu(&filters, device) : write_for_cpu(&filters);
  emit_define(emitter, "FILTERED", written.steps > 0);
  emit_define(emitter, "GROUP_SIZE", emitter->kernel->group_size);
  return written;
}
