#include "plan/placement/decomposition.h"

#include "base/hash.h"
#include "column/opened_layout.h"

#include <string.h>

/* An item of connection->splits. */
struct split {
  struct hash column;
  int bits;
};

static struct hash hash_name(struct hash hash, const char *name) {
  for (; *name; name++)
    hash = hash_extend(hash, &(char){*name >= 'A' && *name <= 'Z' ? *name | 0x20 : *name}, 1);
  return hash_extend(hash, "", 1);
}

static struct hash column_hash(const struct source_table *table, int column) {
  return hash_name(hash_name(hash_name((struct hash){0}, table->schema), table->serves),
                   table->columns[column].name);
}

static struct split *find_split(const struct connection *connection, struct hash column) {
  struct split *splits = (void *)connection->decompositions.bytes;
  for (size_t i = 0; i < connection->decompositions.length / sizeof *splits; i++)
    if (hash_equal(splits[i].column, column))
      return &splits[i];
  return NULL;
}

int decomposition_set(struct connection *connection, const struct source_table *table, int column,
                      int bits, struct error *error) {
  struct split wanted = {column_hash(table, column), bits};
  struct split *split = find_split(connection, wanted.column);
  connection->decompositions.failed = false;
  if (!split && !(split = (void *)buffer_extend(&connection->decompositions, sizeof *split)))
    return error_no_memory(error);
  *split = wanted;
  if (bits == 0) {
    connection->decompositions.length -= sizeof *split;
    memmove(split, connection->decompositions.bytes + connection->decompositions.length,
            sizeof *split);
  }
  return SQLITE_OK;
}

int decomposition_by_hand(const struct connection *connection, const struct source_table *table,
                          int column) {
  if (connection->decompositions.length == 0 || !table || column == COLUMN_ROWID)
    return 0;
  const struct split *split = find_split(connection, column_hash(table, column));
  return split ? split->bits : 0;
}

int decomposition_bits(const struct connection *connection, const struct source_table *table,
                       const struct layout *layout) {
  int bits = decomposition_by_hand(connection, table, layout->column);
  return bits ? bits : layout_opened(layout)->chosen_bits;
}

static struct array *array_for(struct planner *planner, struct input *input,
                               const struct layout *layout) {
  for (int i = 0; i < planner->plan->array_count; i++)
    if (planner->plan->arrays[i]->input == input && planner->plan->arrays[i]->layout == layout)
      return planner->plan->arrays[i];
  return planner_array(
      planner, (struct array){ARRAY_COLUMN, layout->width, .input = input, .layout = layout});
}

struct node *decomposition_leading(struct planner *planner, struct input *input,
                                   const struct layout *layout, int bits) {
  const struct layout *leading;
  arena_check(planner->arena,
              layout_leading(input->source, layout, bits, &leading, planner->arena->error));
  return node_load(planner->nodes, array_for(planner, input, leading), input->row, leading->high);
}

struct node *decomposition_further(struct planner *planner, struct node *bucket, int bits,
                                   const struct layout **finer) {
  struct nodes *nodes = planner->nodes;
  struct input *input = bucket->array->input;
  const struct layout *further;
  arena_check(planner->arena, layout_further(input->source, bucket->array->layout, bits, &further,
                                             planner->arena->error));
  *finer = further->finer;
  int mask = (1 << bits) - 1;
  struct node *low =
      node_load(nodes, array_for(planner, input, further), input->row, (uint64_t)mask);
  struct node *high = node_binary(nodes, OP_MULTIPLY, bucket, node_constant(nodes, mask + 1));
  return node_binary(nodes, OP_SUBTRACT, node_binary(nodes, OP_ADD, high, low),
                     node_constant(nodes, further->nullable ? mask : 0));
}
