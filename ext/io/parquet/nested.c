/* The schema is walked from the top for each row. The next entry of a node's first leaf tells
 * whether the node is there (its definition level) and whether it goes on (its repetition level).
 * A node that is NULL or empty takes one entry from each of its leaves. */
#include "io/parquet/nested.h"

#include "io/json_text.h"

#include <stdlib.h>

enum {
  AHEAD_ENTRIES = 512,
  AHEAD_BYTES = 64 << 10
};

/* A failure is sticky, and ends every loop. */
struct assembly {
  struct strand *strands;
  int first_leaf;
  struct buffer *json;
  size_t start; /* of this row's JSON */
  int status;
  struct error *error;
};

struct leaf_position strand_position(const struct strand *strand) {
  struct leaf_position position = strand->leaf.position;
  position.entry -= strand->ahead.count - strand->next;
  return position;
}

void strand_seek(struct strand *strand, struct leaf_position position) {
  leaf_seek(&strand->leaf, position);
  strand->ahead.count = strand->next = 0;
}

void strand_rest(struct strand *strand) {
  strand_seek(strand, strand_position(strand));
  leaf_rest(&strand->leaf);
  leaf_output_free(&strand->ahead);
  free(strand->ahead.repetitions);
  strand->ahead = (struct leaf_output){0};
}

static int read_ahead(struct strand *strand, struct error *error) {
  struct leaf_output *ahead = &strand->ahead;
  if (!ahead->repetitions)
    ahead->repetitions = malloc(sizeof *ahead->repetitions * 2 * AHEAD_ENTRIES);
  if (!ahead->repetitions)
    return error_no_memory(error);
  ahead->definitions = ahead->repetitions + AHEAD_ENTRIES;
  ahead->room = AHEAD_BYTES;
  leaf_output_clear(ahead);
  strand->next = 0;
  return leaf_read(&strand->leaf, AHEAD_ENTRIES, ahead, error);
}

static int misfit(const struct strand *strand, struct error *error) {
  error_set(error, SQLITE_ERROR, "the levels are corrupt: they do not make up the stated rows");
  return leaf_locate_error(&strand->leaf, error);
}

/* The leaf's strand, if it has another entry. */
static struct strand *peek(struct assembly *assembly, int leaf) {
  struct strand *strand = &assembly->strands[leaf - assembly->first_leaf];
  if (assembly->status == SQLITE_OK && strand->next == strand->ahead.count &&
      strand->leaf.position.entry < strand->leaf.extent->entries)
    assembly->status = read_ahead(strand, assembly->error);
  return assembly->status == SQLITE_OK && strand->next < strand->ahead.count ? strand : NULL;
}

/* The same, where there must be an entry with these levels. */
static struct strand *expect(struct assembly *assembly, int leaf, int repetition, int definition) {
  struct strand *strand = peek(assembly, leaf);
  if (strand && (int)strand->ahead.repetitions[strand->next] == repetition &&
      (int)strand->ahead.definitions[strand->next] == definition)
    return strand;
  if (assembly->status == SQLITE_OK)
    assembly->status = misfit(&assembly->strands[leaf - assembly->first_leaf], assembly->error);
  return NULL;
}

static bool is_present(struct assembly *assembly, const struct parquet_node *node) {
  if (node->repetition == PARQUET_REQUIRED)
    return true;
  const struct strand *strand = peek(assembly, node->first_leaf);
  return strand && (int)strand->ahead.definitions[strand->next] >= node->definition_level;
}

static bool repeats(struct assembly *assembly, const struct parquet_node *node) {
  const struct strand *strand = peek(assembly, node->first_leaf);
  return strand && (int)strand->ahead.repetitions[strand->next] == node->repetition_level;
}

/* DuckDB gives a NULL array of fixed size an entry for each item that it would have had. */
static bool is_padding(struct assembly *assembly, const struct parquet_node *absent, int leaf) {
  const struct strand *strand = peek(assembly, leaf);
  return strand && (int)strand->ahead.repetitions[strand->next] > absent->repetition_level &&
         (int)strand->ahead.definitions[strand->next] == absent->definition_level - 1;
}

static void pass_absent(struct assembly *assembly, const struct parquet_node *node,
                        int repetition) {
  int level = node->definition_level - 1;
  for (int i = 0; i < node->leaf_count; i++) {
    struct strand *strand = expect(assembly, node->first_leaf + i, repetition, level);
    if (!strand)
      return;
    do
      strand->next++;
    while (is_padding(assembly, node, node->first_leaf + i));
  }
}

static struct value take_value(struct strand *strand) {
  const struct parquet_node *node = strand->leaf.node;
  const struct leaf_output *ahead = &strand->ahead;
  uint32_t slot = strand->next++;
  if (parquet_has_words(node))
    return (struct value){parquet_has_reals(node) ? SQLITE_FLOAT : SQLITE_INTEGER,
                          .integer = ((const int64_t *)ahead->slots.bytes)[slot]};
  struct value blob = ((const struct value *)ahead->slots.bytes)[slot];
  blob.bytes = ahead->bytes.bytes + blob.integer;
  return blob;
}

static void write_value(struct assembly *assembly, const struct parquet_node *node,
                        int repetition) {
  struct strand *strand = expect(assembly, node->first_leaf, repetition, node->definition_level);
  if (!strand)
    return;
  struct value value = take_value(strand);
  if (node->type == PARQUET_BOOLEAN)
    buffer_append_text(assembly->json, value.integer ? "true" : "false");
  else
    json_append_value(assembly->json, node->meaning, value);
}

static void check_size(struct assembly *assembly) {
  if (assembly->status != SQLITE_OK)
    return;
  if (assembly->json->failed) {
    assembly->status = error_no_memory(assembly->error);
  } else if (assembly->json->length - assembly->start > PARQUET_JSON_LIMIT) {
    error_set(assembly->error, SQLITE_TOOBIG, "a row's JSON passes the limit of %d bytes",
              PARQUET_JSON_LIMIT);
    assembly->status = leaf_locate_error(&assembly->strands->leaf, assembly->error);
  }
}

/* In these, `repetition` is the level that the first entry of each leaf must have. */
static void write_field(struct assembly *assembly, const struct parquet_node *node, int repetition);

static void write_content(struct assembly *assembly, const struct parquet_node *node,
                          int repetition) {
  struct buffer *json = assembly->json;
  const struct parquet_node *child = node + 1;
  size_t start = json->length;
  switch (node->shape) {
  case SHAPE_VALUE:
    write_value(assembly, node, repetition);
    break;
  case SHAPE_WRAPPER:
    write_field(assembly, child, repetition);
    break;
  case SHAPE_ENTRY:
    write_field(assembly, child, repetition);
    if (assembly->status == SQLITE_OK)
      json_make_key(json, start);
    buffer_append_byte(json, ':');
    write_field(assembly, child->sibling, repetition);
    break;
  case SHAPE_STRUCT:
    for (; child && assembly->status == SQLITE_OK; child = child->sibling) {
      buffer_append_byte(json, child == node + 1 ? '{' : ',');
      json_append_string(json, child->name, strlen(child->name));
      buffer_append_byte(json, ':');
      write_field(assembly, child, repetition);
    }
    buffer_append_byte(json, '}');
  }
  check_size(assembly);
}

static void write_field(struct assembly *assembly, const struct parquet_node *node,
                        int repetition) {
  const char *brackets = node->shape == SHAPE_ENTRY ? "{}" : "[]";
  bool repeated = node->repetition == PARQUET_REPEATED, present = is_present(assembly, node);
  if (repeated)
    buffer_append(assembly->json, brackets, 1);
  if (present)
    write_content(assembly, node, repetition);
  else
    pass_absent(assembly, node, repetition);
  while (present && repeated && repeats(assembly, node)) {
    buffer_append_byte(assembly->json, ',');
    write_content(assembly, node, node->repetition_level);
  }
  if (repeated || !present)
    buffer_append_text(assembly->json, repeated ? brackets + 1 : "null");
}

int nested_read_row(const struct parquet_node *field, struct strand *strands, struct buffer *json,
                    struct error *error) {
  struct assembly assembly = {strands, field->first_leaf, json, json->length, SQLITE_OK, error};
  if (field->repetition == PARQUET_OPTIONAL && !is_present(&assembly, field))
    pass_absent(&assembly, field, 0);
  else
    write_field(&assembly, field, 0);
  check_size(&assembly);
  return assembly.status;
}

int nested_check_end(const struct parquet_node *field, const struct strand *strands,
                     struct error *error) {
  for (int i = 0; i < field->leaf_count; i++)
    if (strand_position(&strands[i]).entry != strands[i].leaf.extent->entries)
      return misfit(&strands[i], error);
  return SQLITE_OK;
}
