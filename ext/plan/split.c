#include "plan/split.h"

#include "base/hash.h"
#include "store/opened_layout.h"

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
  struct split *splits = (void *)connection->splits.bytes;
  for (size_t i = 0; i < connection->splits.length / sizeof *splits; i++)
    if (hash_equal(splits[i].column, column))
      return &splits[i];
  return NULL;
}

int split_set(struct connection *connection, const struct source_table *table, int column, int bits,
              struct error *error) {
  struct split wanted = {column_hash(table, column), bits};
  struct split *split = find_split(connection, wanted.column);
  connection->splits.failed = false;
  if (!split && !(split = (void *)buffer_extend(&connection->splits, sizeof *split)))
    return error_no_memory(error);
  *split = wanted;
  if (bits == 0) {
    connection->splits.length -= sizeof *split;
    memmove(split, connection->splits.bytes + connection->splits.length, sizeof *split);
  }
  return SQLITE_OK;
}

int split_by_hand(const struct connection *connection, const struct source_table *table,
                  int column) {
  if (connection->splits.length == 0 || !table || column == COLUMN_ROWID)
    return 0;
  const struct split *split = find_split(connection, column_hash(table, column));
  return split ? split->bits : 0;
}

int split_bits(const struct connection *connection, const struct source_table *table,
               const struct layout *layout) {
  int bits = split_by_hand(connection, table, layout->column);
  return bits ? bits : layout_opened(layout)->chosen_bits;
}

struct node *split_leading(struct planner *planner, struct input *input,
                           const struct layout *layout, int bits) {
  const struct layout *leading;
  arena_check(planner->arena,
              layout_split(input->source, layout, bits, &leading, planner->arena->error));
  struct array *array = NULL;
  for (int i = 0; i < planner->plan->array_count && !array; i++)
    if (planner->plan->arrays[i]->input == input && planner->plan->arrays[i]->layout == leading)
      array = planner->plan->arrays[i];
  if (!array)
    array = planner_array(
        planner, (struct array){ARRAY_COLUMN, leading->width, .input = input, .layout = leading});
  return node_load(planner->nodes, array, input->row, leading->high);
}
