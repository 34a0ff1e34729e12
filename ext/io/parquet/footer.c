/* The Thrift structs of a footer. Each function reads the struct of parquet.thrift that its comment
 * names, and the numbers are that struct's field ids. */
#include "io/parquet/file.h"

#include "io/parquet/thrift_reader.h"
#include "io/text.h"

#include <inttypes.h>

/* The fewest bytes that each can take, which keeps memory in proportion to the footer's size. */
enum {
  LEAST_NODE_BYTES = 3,
  LEAST_GROUP_BYTES = 5,
  LEAST_EXTENT_BYTES = 8
};

static const char *read_string(struct arena *arena, struct thrift_reader *in,
                               struct thrift_field field) {
  struct value blob = thrift_read_blob(in, field);
  return blob.length > 0 ? arena_copy(arena, blob.bytes, blob.length) : "";
}

/* Which member of a union is there. */
static int read_choice(struct thrift_reader *in, struct thrift_field outer) {
  int choice = 0;
  for (struct thrift_field field = thrift_enter(in, outer); thrift_next(in, &field);) {
    choice = field.id;
    thrift_skip(in, field);
  }
  return choice;
}

/* DecimalType, TimeType, TimestampType, IntType, and the types that have no parameters. */
static void read_parameters(struct thrift_reader *in, struct thrift_field outer,
                            struct parquet_node *node) {
  bool is_time = outer.id == LOGICAL_TIME || outer.id == LOGICAL_TIMESTAMP;
  for (struct thrift_field field = thrift_enter(in, outer); thrift_next(in, &field);) {
    if (outer.id == LOGICAL_DECIMAL && field.id == 1)
      node->scale = thrift_read_int32(in, field);
    else if (is_time && field.id == 2)
      node->scale = 3 * read_choice(in, field);
    else if (outer.id == LOGICAL_INTEGER && field.id == 2)
      node->is_unsigned = !thrift_read_boolean(in, field);
    else
      thrift_skip(in, field);
  }
}

/* LogicalType */
static void read_logical_type(struct thrift_reader *in, struct thrift_field outer,
                              struct parquet_node *node) {
  for (struct thrift_field field = thrift_enter(in, outer); thrift_next(in, &field);) {
    node->logical = (enum parquet_logical_type)field.id;
    read_parameters(in, field, node);
  }
}

/* SchemaElement */
static void read_node(struct arena *arena, struct thrift_reader *in, struct thrift_field outer,
                      struct parquet_node *node) {
  *node = (struct parquet_node){.name = "", .type = -1, .type_length = -1, .converted = -1};
  int *const numbers[] = {
      [1] = &node->type,        [2] = &node->type_length, [3] = &node->repetition,
      [5] = &node->child_count, [6] = &node->converted,   [7] = &node->scale};
  for (struct thrift_field field = thrift_enter(in, outer); thrift_next(in, &field);) {
    if (field.id == 4)
      node->name = read_string(arena, in, field);
    else if (field.id == 10)
      read_logical_type(in, field, node);
    else if (field.id > 0 && field.id < COUNT_OF(numbers))
      *numbers[field.id] = thrift_read_int32(in, field);
    else
      thrift_skip(in, field);
  }
}

static void read_schema(struct parquet_file *file, struct thrift_reader *in,
                        struct thrift_field list) {
  struct thrift_field element;
  file->node_count = thrift_read_list(in, list, LEAST_NODE_BYTES, &element);
  if (file->node_count > PARQUET_NODE_LIMIT)
    arena_fail(&file->arena, SQLITE_TOOBIG, "its schema has %d fields and the limit is %d",
               file->node_count, PARQUET_NODE_LIMIT);
  file->nodes = arena_array(&file->arena, (size_t)file->node_count, sizeof *file->nodes);
  for (int i = 0; i < file->node_count; i++)
    read_node(&file->arena, in, element, &file->nodes[i]);
}

/* Statistics */
static void read_statistics(struct thrift_reader *in, struct thrift_field outer,
                            struct parquet_extent *extent) {
  struct value bounds[7] = {[1] = value_null(), value_null(), [5] = value_null(), value_null()};
  for (struct thrift_field field = thrift_enter(in, outer); thrift_next(in, &field);) {
    if (field.id == 3)
      extent->null_count = thrift_read_integer(in, field);
    else if (field.id == 1 || field.id == 2 || field.id == 5 || field.id == 6)
      bounds[field.id] = thrift_read_blob(in, field);
    else
      thrift_skip(in, field);
  }
  extent->legacy_bounds = bounds[5].type == SQLITE_NULL && bounds[6].type == SQLITE_NULL;
  extent->high = bounds[extent->legacy_bounds ? 1 : 5];
  extent->low = bounds[extent->legacy_bounds ? 2 : 6];
}

/* The list also has the encodings of levels, and of the dictionary itself, which may be PLAIN. */
static void read_encodings(struct thrift_reader *in, struct thrift_field list,
                           struct parquet_extent *extent) {
  struct thrift_field element;
  bool others = false;
  for (int left = thrift_read_list(in, list, 1, &element); left > 0; left--) {
    int64_t encoding = thrift_read_integer(in, element);
    extent->has_dictionary |= parquet_uses_dictionary(encoding);
    others |= !parquet_uses_dictionary(encoding) && encoding != PARQUET_RLE &&
              encoding != PARQUET_BIT_PACKED;
  }
  extent->only_dictionary = extent->has_dictionary && !others;
}

/* A list of PageEncodingStats */
static void read_page_counts(struct thrift_reader *in, struct thrift_field list,
                             struct parquet_extent *extent) {
  struct thrift_field element;
  for (int left = thrift_read_list(in, list, 1, &element); left > 0; left--) {
    int64_t numbers[4] = {0};
    for (struct thrift_field field = thrift_enter(in, element); thrift_next(in, &field);) {
      if (field.id > 0 && field.id < COUNT_OF(numbers))
        numbers[field.id] = thrift_read_integer(in, field);
      else
        thrift_skip(in, field);
    }
    extent->has_plain_pages |= numbers[1] != PARQUET_DICTIONARY_PAGE &&
                               !parquet_uses_dictionary(numbers[2]) && numbers[3] > 0;
    extent->only_dictionary = extent->has_dictionary && !extent->has_plain_pages;
  }
}

/* ColumnMetaData. Some writers give 0 as the offset of a page that they did not write. */
static void read_pages(struct thrift_reader *in, struct thrift_field outer,
                       struct parquet_extent *extent) {
  for (struct thrift_field field = thrift_enter(in, outer); thrift_next(in, &field);) {
    if (field.id == 2) {
      read_encodings(in, field, extent);
    } else if (field.id == 4) {
      extent->codec = (enum codec)thrift_read_int32(in, field);
    } else if (field.id == 5) {
      extent->entries = thrift_read_integer(in, field);
    } else if (field.id == 6) {
      extent->expanded_bytes = thrift_read_integer(in, field);
    } else if (field.id == 9 || field.id == 11) {
      int64_t offset = thrift_read_integer(in, field);
      if (offset > 0 && (extent->start == 0 || offset < extent->start))
        extent->start = offset;
    } else if (field.id == 12) {
      read_statistics(in, field, extent);
    } else if (field.id == 13) {
      read_page_counts(in, field, extent);
    } else {
      thrift_skip(in, field);
    }
  }
}

/* ColumnChunk */
static void read_extent(struct thrift_reader *in, struct thrift_field outer,
                        struct parquet_extent *extent) {
  *extent = (struct parquet_extent){.null_count = -1, .low = value_null(), .high = value_null()};
  for (struct thrift_field field = thrift_enter(in, outer); thrift_next(in, &field);) {
    if (field.id == 1) {
      if (thrift_read_blob(in, field).length > 0)
        extent->unavailable = "its pages lie in another file; read that one instead";
    } else if (field.id == 3) {
      read_pages(in, field, extent);
    } else if (field.id >= 4 && field.id <= 7) {
      struct parquet_range *index = field.id <= 5 ? &extent->offset_index : &extent->column_index;
      *(field.id % 2 == 0 ? &index->start : &index->length) = thrift_read_integer(in, field);
    } else {
      if (field.id == 8)
        extent->unavailable = "it is encrypted; decrypt the file first";
      thrift_skip(in, field);
    }
  }
}

/* RowGroup */
static void read_group(struct arena *arena, struct thrift_reader *in, struct thrift_field outer,
                       struct parquet_group *group) {
  for (struct thrift_field field = thrift_enter(in, outer); thrift_next(in, &field);) {
    if (field.id == 1) {
      struct thrift_field element;
      group->extent_count = thrift_read_list(in, field, LEAST_EXTENT_BYTES, &element);
      in->failed |= group->extent_count > PARQUET_NODE_LIMIT;
      if (in->failed)
        return;
      group->extents = arena_array(arena, (size_t)group->extent_count + 1, sizeof *group->extents);
      for (int i = 0; i < group->extent_count; i++)
        read_extent(in, element, &group->extents[i]);
    } else if (field.id == 3) {
      group->rows = thrift_read_integer(in, field);
    } else {
      thrift_skip(in, field);
    }
  }
}

static void read_groups(struct parquet_file *file, struct thrift_reader *in,
                        struct thrift_field list) {
  struct thrift_field element;
  file->group_count = thrift_read_list(in, list, LEAST_GROUP_BYTES, &element);
  file->groups = arena_array(&file->arena, (size_t)file->group_count, sizeof *file->groups);
  for (int i = 0; i < file->group_count; i++)
    read_group(&file->arena, in, element, &file->groups[i]);
}

/* A list of ColumnOrder */
static void read_orders(struct parquet_file *file, struct thrift_reader *in,
                        struct thrift_field list) {
  struct thrift_field element;
  file->ordered_count = thrift_read_list(in, list, 1, &element);
  file->ordered = arena_array(&file->arena, (size_t)file->ordered_count, sizeof *file->ordered);
  for (int i = 0; i < file->ordered_count; i++)
    file->ordered[i] = read_choice(in, element) == 1;
}

/* A list of KeyValue */
static void read_metadata(struct parquet_file *file, struct thrift_reader *in,
                          struct thrift_field list) {
  struct thrift_field element;
  for (int left = thrift_read_list(in, list, 1, &element); left > 0; left--) {
    struct value pair[3] = {0};
    for (struct thrift_field field = thrift_enter(in, element); thrift_next(in, &field);) {
      if (field.id == 1 || field.id == 2)
        pair[field.id] = thrift_read_blob(in, field);
      else
        thrift_skip(in, field);
    }
    if (text_is(pair[1], "ARROW:schema"))
      file->arrow_schema = pair[2];
    else if (text_is(pair[1], "pandas"))
      file->pandas = pair[2];
  }
}

/* FileMetaData. Its count of rows is wrong in some files, so the row groups' counts are used. */
void parquet_footer_parse(struct parquet_file *file, const unsigned char *bytes, size_t length) {
  struct thrift_reader in = {.at = bytes, .end = bytes + length};
  file->writer = "";
  for (struct thrift_field field = {0}; thrift_next(&in, &field);) {
    if (field.id == 2)
      read_schema(file, &in, field);
    else if (field.id == 4)
      read_groups(file, &in, field);
    else if (field.id == 5)
      read_metadata(file, &in, field);
    else if (field.id == 6)
      file->writer = read_string(&file->arena, &in, field);
    else if (field.id == 7)
      read_orders(file, &in, field);
    else
      thrift_skip(&in, field);
  }
  if (in.failed || !file->nodes || !file->groups)
    arena_fail(&file->arena, SQLITE_ERROR, "its footer is corrupt at byte %" PRId64,
               file->footer_start + (int64_t)(in.at - bytes));
}
