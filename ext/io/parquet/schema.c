/* From a footer's list of nodes to a tree with levels, meanings and SQL columns. */
#include "io/parquet/file.h"

#include "column/value_set.h"
#include "io/parquet/arrow_schema.h"
#include "io/parquet/pandas.h"

#include <string.h>

static _Noreturn void refuse(struct parquet_file *file, const struct parquet_node *node,
                             const char *reason) {
  arena_fail(&file->arena, SQLITE_ERROR, "its schema is corrupt at field '%s': %s", node->name,
             reason);
}

/* Restates an older annotation as the newer one, unless the node has both. */
static void modernize(struct parquet_node *node) {
  static const struct {
    enum parquet_logical_type logical;
    int scale;
  } newer[] = {[CONVERTED_UTF8] = {LOGICAL_STRING},
               [CONVERTED_MAP] = {LOGICAL_MAP},
               [CONVERTED_MAP_KEY_VALUE] = {LOGICAL_MAP},
               [CONVERTED_LIST] = {LOGICAL_LIST},
               [CONVERTED_ENUM] = {LOGICAL_ENUM},
               [CONVERTED_DECIMAL] = {LOGICAL_DECIMAL},
               [CONVERTED_DATE] = {LOGICAL_DATE},
               [CONVERTED_TIME_MILLIS] = {LOGICAL_TIME, 3},
               [CONVERTED_TIME_MICROS] = {LOGICAL_TIME, 6},
               [CONVERTED_TIMESTAMP_MILLIS] = {LOGICAL_TIMESTAMP, 3},
               [CONVERTED_TIMESTAMP_MICROS] = {LOGICAL_TIMESTAMP, 6},
               [CONVERTED_JSON] = {LOGICAL_JSON}};
  if (node->logical != LOGICAL_NONE || node->converted < 0 || node->converted >= COUNT_OF(newer))
    return;
  node->logical = newer[node->converted].logical;
  if (newer[node->converted].scale > 0)
    node->scale = newer[node->converted].scale;
  node->is_unsigned = node->converted >= CONVERTED_UINT_8 && node->converted <= CONVERTED_UINT_64;
}

static bool has_known_unit(const struct parquet_node *node) {
  return node->scale == 3 || node->scale == 6 || node->scale == 9;
}

static enum meaning_kind integer_meaning(const struct parquet_node *node) {
  if (node->logical == LOGICAL_DECIMAL)
    return MEANING_DECIMAL;
  if (node->logical == LOGICAL_DATE && node->type == PARQUET_INT32)
    return MEANING_DATE;
  if (node->logical == LOGICAL_TIME && has_known_unit(node))
    return MEANING_TIME;
  if (node->logical == LOGICAL_TIMESTAMP && has_known_unit(node))
    return MEANING_TIMESTAMP;
  return node->is_unsigned && node->type == PARQUET_INT64 ? MEANING_UNSIGNED : MEANING_PLAIN;
}

static enum meaning_kind blob_meaning(const struct parquet_node *node) {
  int length = node->type == PARQUET_FIXED_LEN_BYTE_ARRAY ? node->type_length : -1;
  if (node->logical == LOGICAL_DECIMAL)
    return MEANING_DECIMAL;
  if (node->logical == LOGICAL_STRING || node->logical == LOGICAL_ENUM ||
      node->logical == LOGICAL_JSON)
    return MEANING_TEXT;
  if (node->logical == LOGICAL_UUID && length == 16)
    return MEANING_UUID;
  if (node->logical == LOGICAL_TIMESTAMP && length == 12 && has_known_unit(node))
    return MEANING_TIMESTAMP;
  if (node->logical == LOGICAL_FLOAT16 && length == 2)
    return MEANING_FLOAT16;
  return node->converted == CONVERTED_INTERVAL && length == 12 ? MEANING_INTERVAL : MEANING_PLAIN;
}

/* An annotation that is unknown, or does not suit the type, leaves the stored value as it is. */
static enum meaning_kind meaning_of(const struct parquet_node *node) {
  switch (node->type) {
  case PARQUET_INT32:
  case PARQUET_INT64:
    return integer_meaning(node);
  case PARQUET_INT96:
    return MEANING_INT96;
  case PARQUET_BYTE_ARRAY:
  case PARQUET_FIXED_LEN_BYTE_ARRAY:
    return blob_meaning(node);
  default:
    return MEANING_PLAIN;
  }
}

static void build_leaf(struct parquet_file *file, struct parquet_node *node) {
  if (node->type < PARQUET_BOOLEAN || node->type > PARQUET_FIXED_LEN_BYTE_ARRAY)
    refuse(file, node, "it has no known type");
  if (node->type == PARQUET_FIXED_LEN_BYTE_ARRAY &&
      (node->type_length < 1 || node->type_length > PARQUET_PAGE_LIMIT))
    refuse(file, node, "its length is out of range");
  node->meaning = (struct meaning){meaning_of(node), node->scale};
  if (node->meaning.kind == MEANING_DECIMAL &&
      (node->scale < -DECIMAL_SCALE_LIMIT || node->scale > DECIMAL_SCALE_LIMIT))
    arena_fail(&file->arena, SQLITE_TOOBIG, "decimal '%s' has the scale %d and the limit is %d",
               node->name, node->scale, DECIMAL_SCALE_LIMIT);
  node->is_unsigned &=
      node->meaning.kind == MEANING_PLAIN || node->meaning.kind == MEANING_UNSIGNED;
  file->leaves[file->leaf_count++] = node;
}

/* Old writers made the repeated group itself the element. These are the format's rules for telling
 * that from a group that only wraps the element. */
static bool wraps_element(const struct parquet_node *list, const struct parquet_node *repeated) {
  size_t length = strlen(list->name);
  bool tuple = strncmp(repeated->name, list->name, length) == 0 &&
               strcmp(repeated->name + length, "_tuple") == 0;
  return repeated->child_count == 1 && repeated[1].repetition != PARQUET_REPEATED && !tuple &&
         strcmp(repeated->name, "array") != 0;
}

/* A map with no values is a list of its keys. */
static void shape_group(struct parquet_node *node) {
  struct parquet_node *child = node + 1;
  node->shape = SHAPE_STRUCT;
  if (node->child_count != 1 || child->repetition != PARQUET_REPEATED)
    return;
  if (node->logical == LOGICAL_LIST) {
    node->shape = SHAPE_WRAPPER;
    if (wraps_element(node, child))
      child->shape = SHAPE_WRAPPER;
  } else if (node->logical == LOGICAL_MAP && (child->child_count == 1 || child->child_count == 2)) {
    node->shape = SHAPE_WRAPPER;
    child->shape = child->child_count == 2 ? SHAPE_ENTRY : SHAPE_WRAPPER;
  }
}

static struct parquet_node *build_node(struct parquet_file *file, struct parquet_node *node,
                                       const struct parquet_node *parent, int depth);

/* Like build_node(), returns the node after the last descendant. */
static struct parquet_node *build_children(struct parquet_file *file, struct parquet_node *node,
                                           int depth) {
  struct parquet_node *next = node + 1;
  for (int i = 0; i < node->child_count; i++) {
    if (next == file->nodes + file->node_count)
      refuse(file, node, "some of its fields are missing");
    struct parquet_node *child = next;
    next = build_node(file, child, node, depth + 1);
    child->sibling = i + 1 < node->child_count ? next : NULL;
  }
  return next;
}

static struct parquet_node *build_node(struct parquet_file *file, struct parquet_node *node,
                                       const struct parquet_node *parent, int depth) {
  if (depth > PARQUET_DEPTH_LIMIT)
    arena_fail(&file->arena, SQLITE_TOOBIG, "field '%s' is nested past the limit of %d levels",
               node->name, PARQUET_DEPTH_LIMIT);
  if (node->repetition < PARQUET_REQUIRED || node->repetition > PARQUET_REPEATED)
    refuse(file, node, "its repetition is unknown");
  modernize(node);
  node->definition_level = parent->definition_level + (node->repetition != PARQUET_REQUIRED);
  node->repetition_level = parent->repetition_level + (node->repetition == PARQUET_REPEATED);
  node->first_leaf = file->leaf_count;
  struct parquet_node *next = build_children(file, node, depth);
  if (node->child_count > 0)
    shape_group(node);
  else
    build_leaf(file, node);
  node->leaf_count = file->leaf_count - node->first_leaf;
  return next;
}

static const char *declared_type(const struct parquet_node *field) {
  if (!parquet_is_flat(field))
    return "TEXT";
  if (field->logical == LOGICAL_ALWAYS_NULL)
    return "";
  bool real = field->type == PARQUET_FLOAT || field->type == PARQUET_DOUBLE;
  return meaning_declared_type(field->meaning, real                           ? "REAL"
                                               : field->type <= PARQUET_INT64 ? "INTEGER"
                                                                              : "BLOB");
}

static void free_names(void *names) {
  value_set_free(names);
}

/* Returns whether the name is new to the set, in SQL's eyes. */
static bool claim_name(struct arena *arena, struct value_set *names, const char *name) {
  size_t length = strlen(name);
  char *folded = arena_copy(arena, name, length);
  for (char *at = folded; *at; at++)
    *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
  struct value value = value_text(folded, (uint32_t)length);
  uint32_t known = names->count, number;
  if (value_set_add(names, &value, &number) != SQLITE_OK)
    arena_check(arena, error_no_memory(arena->error));
  return number == known;
}

/* Leaves room for a range. */
static void list_fields(struct parquet_file *file) {
  struct arena *arena = &file->arena;
  size_t room = (size_t)file->nodes->child_count + 1;
  file->fields = (const struct parquet_node **)arena_array(arena, room, sizeof *file->fields);
  file->columns = arena_array(arena, room, sizeof *file->columns);
  for (const struct parquet_node *field = file->nodes + 1; field; field = field->sibling) {
    file->columns[file->field_count].name = field->name;
    file->fields[file->field_count++] = field;
  }
  file->column_count = file->field_count;
}

int parquet_field_stored_as(const struct parquet_file *file, const char *name) {
  for (int i = 0; i < file->field_count; i++)
    if (strcmp(file->fields[i]->name, name) == 0)
      return i;
  return -1;
}

/* A name that repeats an earlier one gets its column's number, from 1, as a suffix. */
void parquet_columns_build(struct connection *connection, struct parquet_file *file) {
  struct arena *arena = &file->arena;
  struct value_set *names = ARENA_NEW(arena, struct value_set);
  arena_defer(arena, free_names, names);
  list_fields(file);
  parquet_apply_pandas_index(connection, file);
  for (int column = 0; column < file->field_count; column++) {
    const char *name = file->columns[column].name, *declared = declared_type(file->fields[column]);
    while (!claim_name(arena, names, name))
      name = arena_printf(arena, "%s_%d", name, column + 1);
    file->columns[column] = (struct column_type){name, declared, NULL, affinity_of_type(declared)};
  }
  value_set_free(names);
}

void parquet_schema_build(struct parquet_file *file) {
  if (file->node_count < 2 || file->nodes->child_count < 1)
    arena_fail(&file->arena, SQLITE_ERROR, "it has no columns");
  file->leaves = (const struct parquet_node **)arena_array(&file->arena, (size_t)file->node_count,
                                                           sizeof *file->leaves);
  const struct parquet_node *end = build_children(file, file->nodes, 0);
  if (end != file->nodes + file->node_count)
    refuse(file, end, "it belongs to no group");
  parquet_apply_arrow_schema(file, file->arrow_schema);
}
