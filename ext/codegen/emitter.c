#include "codegen/emitter.h"

#include "codegen/operations.h"

#include <stdlib.h>
#include <string.h>

enum {
  MOST_STATEMENTS = 20000
};

static const char *const type_names[] = {
    [MACHINE_INT] = "int", [MACHINE_LONG] = "long", [MACHINE_DOUBLE] = "real64"};

static const char *unsigned_name(int width) {
  return width == 1 ? "uchar" : width == 2 ? "ushort" : width == 4 ? "uint" : "ulong";
}

static const char *item_name(const struct array *array) {
  return array->real ? "real64" : array->packed_bits ? "uint" : unsigned_name(array->width);
}

static void write_line(struct emitter *emitter, const char *format, va_list arguments,
                       const char *end) {
  text_indent(emitter->body, 2 * emitter->depth);
  text_format_list(emitter->body, format, arguments);
  text_append(emitter->body, end);
}

void emit_define(struct emitter *emitter, const char *name, int64_t value) {
  text_format(emitter->defines, "#define %s %lld\n", name, value);
}

void emit_line(struct emitter *emitter, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  write_line(emitter, format, arguments, "\n");
  va_end(arguments);
}

void emit_open(struct emitter *emitter, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  write_line(emitter, format, arguments, " {\n");
  va_end(arguments);
  emitter->depth++;
}

void emit_close(struct emitter *emitter, int mark) {
  while (emitter->named_count > mark)
    emitter->names[emitter->named[--emitter->named_count]->number] = 0;
  emitter->depth--;
  emit_line(emitter, "}");
}

/* Quicker than a format, and names are most of what is written. */
static const char *numbered(struct emitter *emitter, const char *prefix, int number) {
  char text[32];
  char *start = text + sizeof text;
  for (; number > 0; number /= 10)
    *--start = (char)('0' + number % 10);
  for (size_t i = strlen(prefix); i > 0; i--)
    *--start = prefix[i - 1];
  return arena_copy(emitter->arena, start, (size_t)(text + sizeof text - start));
}

static int add_scalar(struct emitter *emitter, struct scalar scalar) {
  struct kernel *kernel = emitter->kernel;
  ARENA_PUSH(emitter->arena, kernel->scalars, kernel->scalar_count, scalar);
  return kernel->scalar_count - 1;
}

void emit_target(struct emitter *emitter, const char *name, const struct array *array) {
  text_format(emitter->fields, "  __global %s *%s;\n", array ? item_name(array) : "uint", name);
  if (array)
    text_format(emitter->values, ", (__global %s *)(scratch + S(%d))", item_name(array),
                add_scalar(emitter, (struct scalar){.array = array}));
  else
    text_append(emitter->values, ", 0");
}

void emit_setting(struct emitter *emitter, const char *name, const struct node *node) {
  text_format(emitter->fields, "  %s %s;\n", type_names[node->type], name);
  text_format(emitter->values, node->type == MACHINE_DOUBLE ? ", real_of_bits(S(%d))" : ", S(%d)",
              add_scalar(emitter, (struct scalar){.node = node}));
}

void emit_number(struct emitter *emitter, const char *name, int64_t number) {
  text_format(emitter->fields, "  int %s;\n", name);
  text_format(emitter->values, ", S(%d)",
              add_scalar(emitter, (struct scalar){.bits = (uint64_t)number}));
}

const char *emit_array(struct emitter *emitter, const struct array *array) {
  struct kernel *kernel = emitter->kernel;
  int *field = &emitter->fields_of_arrays[array->number];
  if (!*field) {
    *field = ++emitter->field_count;
    text_format(emitter->fields, "  __global const %s *a%d;\n", item_name(array), *field);
    text_format(emitter->values, ", (__global const %s *)", item_name(array));
    if (array->input) {
      if (array->first_byte)
        text_format(emitter->values, "(column%d - S(%d))", kernel->column_count,
                    add_scalar(emitter, (struct scalar){.node = array->first_byte}));
      else
        text_format(emitter->values, "column%d", kernel->column_count);
      ARENA_PUSH(emitter->arena, kernel->columns, kernel->column_count, array);
    } else {
      text_format(emitter->values, "(tables + S(%d))",
                  add_scalar(emitter, (struct scalar){.array = array}));
    }
  }
  return numbered(emitter, "q->a", *field);
}

void emit_scalars(struct emitter *emitter) {
  if (emitter->kernel->packed)
    return;
  emitter->kernel->packed = true;
  text_append(emitter->fields, "  __global const long *scalars;\n");
  text_append(emitter->values, ", scalars");
}

const char *emit_index(struct emitter *emitter, const struct array *array, int bits,
                       const char *index) {
  if (!SIEVE_CHECKING)
    return index;
  int length = add_scalar(emitter, (struct scalar){.array = array, .length_in = bits});
  return arena_printf(emitter->arena, "in_array(q, %s, %d, %d)", index, length,
                      emitter->name_count + 1);
}

static const char *item_index(struct emitter *emitter, const struct array *array,
                              const char *index) {
  return emit_index(emitter, array, 8 * array->width, index);
}

const char *emit_cell(struct emitter *emitter, const struct group_table *table, const char *cell) {
  return emit_index(emitter, table->cells, 64 * group_table_cell_words(table), cell);
}

static int add_number(struct emitter *emitter, int64_t number) {
  return add_scalar(emitter, (struct scalar){.bits = (uint64_t)number});
}

static const char *argument(struct emitter *emitter, const struct node *node) {
  if (emitter->apart)
    return arena_printf(emitter->arena, "(%s(q->scalars[%d]))",
                        node->type == MACHINE_DOUBLE ? "real_of_bits"
                        : node->type == MACHINE_INT  ? "(int)"
                                                     : "(long)",
                        add_scalar(emitter, (struct scalar){.node = node}));
  int *field = &emitter->fields_of_nodes[node->number];
  if (!*field) {
    *field = ++emitter->field_count;
    emit_setting(emitter, numbered(emitter, "k", *field), node);
  }
  return numbered(emitter, "q->k", *field);
}

static const char *writable_array(struct emitter *emitter, const struct node *node) {
  int *field = &emitter->fields_of_nodes[node->number];
  if (!*field) {
    *field = ++emitter->field_count;
    emit_target(emitter, numbered(emitter, "w", *field), node->array);
  }
  return numbered(emitter, "q->w", *field);
}

static const char *constant(struct emitter *emitter, const struct node *node) {
  if (node->type == MACHINE_DOUBLE)
    return arena_printf(emitter->arena, "real_of_bits(0x%llXUL)", node->bits);
  if (node->low == INT64_MIN)
    return "LONG_MIN";
  return arena_printf(emitter->arena, node->type == MACHINE_INT ? "%lld" : "%lldL", node->low);
}

/* Brings a node into scope, and returns the number in its name. */
static int name_node(struct emitter *emitter, const struct node *node) {
  if (emitter->name_count == MOST_STATEMENTS)
    arena_fail(emitter->arena, SIEVE_DECLINED, "a kernel would have over %d statements",
               MOST_STATEMENTS);
  emitter->named[emitter->named_count++] = node;
  return emitter->names[node->number] = ++emitter->name_count;
}

const char *emit_type(const struct node *node) {
  return type_names[node->type];
}

void emit_given(struct emitter *emitter, const struct node *node, const char *value) {
  emit_line(emitter, "const %s v%d = %s;", emit_type(node), name_node(emitter, node), value);
}

/* The number of the tile from which a node is loaded, or -1. */
static int tile_of(struct emitter *emitter, const struct node *node) {
  const struct array *array = node->array;
  if (!emitter->tiled || node->op != OP_LOAD || array->kind != ARRAY_COLUMN ||
      node->operands[0] != emitter->row || array_item_bits(array) % 2)
    return -1;
  int tile = 0;
  while (tile < emitter->tile_count && emitter->tiles[tile] != array)
    tile++;
  if (tile == emitter->tile_count)
    ARENA_PUSH(emitter->arena, emitter->tiles, emitter->tile_count, array);
  return tile;
}

/* The one place where a column's code is read. */
static void write_load(struct emitter *emitter, const struct node *node, const char *index) {
  const struct array *array = node->array;
  const char *address = emit_array(emitter, array);
  int tile = tile_of(emitter, node);
  if (tile >= 0)
    text_format(emitter->body, "%stile_code(tile%d, i, %d)",
                emitter->masked ? "~alive >> i & 1 ? 0 : " : "", tile, array_item_bits(array));
  else
    text_format(emitter->body, array->packed_bits ? "packed_code(%s, %s, %d)" : "%s[%s]", address,
                item_index(emitter, array, index), array->packed_bits);
}

static void write_as(struct text *out, const struct node *node, const char *name, bool real) {
  bool converts = real != (node->type == MACHINE_DOUBLE);
  text_format(out, !converts ? "%s" : real ? "real_from_integer(%s)" : "real_to_integer(%s)", name);
}

static void write_operation(struct text *out, const struct node *node, const char **operands) {
  for (const char *at = operation_text(operation_of(node)); *at;) {
    size_t plain = strcspn(at, "AIKR");
    text_append_part(out, at, plain);
    if (*(at += plain) && at[1] == '(') {
      char *end;
      long input = strtol(at + 2, &end, 10);
      write_as(out, node->operands[input], operands[input], *at == 'R');
      at = end + 1;
    } else if (*at) {
      text_append_part(out, at++, 1);
    }
  }
}

static void write_list(struct text *out, const char **items, int count) {
  for (int i = 0; i < count; i++)
    text_format(out, i ? ", %s" : "%s", items[i]);
}

/* Of a user's function, or of one that serves those. */
static void write_call(struct emitter *emitter, const struct node *node, const char **operands) {
  if (node->source && !strstr(emitter->users->bytes, node->source))
    text_append(emitter->users, node->source);
  emitter->shares_reals |= node->type == MACHINE_DOUBLE;
  for (int i = 0; i < node->operand_count; i++)
    emitter->shares_reals |= node->operands[i]->type == MACHINE_DOUBLE;
  text_format(emitter->body, "%s(", node->name);
  write_list(emitter->body, operands, node->operand_count);
  text_append(emitter->body, ")");
}

static void write_cell_word(struct emitter *emitter, const struct node *node, const char *cell) {
  const struct group_table *group_table = node->group_table;
  bool key = node->op == OP_KEY;
  emitter->uses_cells = true;
  text_format(emitter->body, key ? "cell_key(%s, %s, %d, %d)" : "cell_word(%s, %s, %d, %d)",
              emit_array(emitter, group_table->cells), emit_cell(emitter, group_table, cell),
              group_table_cell_words(group_table),
              (int)node->bits + (key ? 0 : group_table_key_words(group_table)));
}

static void write_range(struct emitter *emitter, const struct node *node, const char **operands) {
  const struct node *code = node->operands[0];
  int tile = tile_of(emitter, code);
  if (tile >= 0 && array_item_bits(code->array) <= 32)
    text_format(emitter->body, "tile_in_range(tile%d, i, %d, %s, %s)", tile,
                array_item_bits(code->array), operands[1], operands[2]);
  else
    write_operation(emitter->body, node, operands);
}

static void write_value(struct emitter *emitter, const struct node *node, const char **operands) {
  struct text *out = emitter->body;
  switch (node->op) {
  case OP_LOAD:
    write_load(emitter, node, operands[0]);
    break;
  case OP_BIT:
    text_format(out, "bit_at(%s, %s)", emit_array(emitter, node->array),
                emit_index(emitter, node->array, 1, operands[0]));
    break;
  case OP_WORD:
  case OP_KEY:
    write_cell_word(emitter, node, operands[0]);
    break;
  case OP_CALL:
    if (operation_of(node) < OPERATION_COUNT)
      write_operation(out, node, operands);
    else
      write_call(emitter, node, operands);
    break;
  case OP_IN_RANGE:
    write_range(emitter, node, operands);
    break;
  case OP_CONVERT:
    write_as(out, node->operands[0], operands[0], node->type == MACHINE_DOUBLE);
    break;
  default:
    write_operation(out, node, operands);
  }
}

static void write_find(struct emitter *emitter, const struct node *node, const char **operands) {
  const struct group_table *group_table = node->group_table;
  int name = name_node(emitter, node);
  emitter->uses_cells = true;
  text_indent(emitter->body, 2 * emitter->depth);
  text_format(emitter->body, "const ulong key%d[] = {", name);
  write_list(emitter->body, operands, node->operand_count);
  text_append(emitter->body, "};\n");
  const char *cells = emit_array(emitter, group_table->cells);
  emit_line(emitter, "const int v%d = cell_find(%s, %s, %d, key%d, %d);", name, cells,
            argument(emitter, group_table->capacity), group_table_cell_words(group_table), name,
            node->operand_count);
}

void emit_halt(struct emitter *emitter) {
  if (emitter->consuming && emitter->kernel->most_steps)
    emit_line(emitter, "if (q->pace->halted) return;");
}

static void finish_search(struct emitter *emitter, const void *context) {
  const struct node *node = context;
  int name = emitter->names[node->number];
  if (node->op == OP_EXISTS) {
    emit_line(emitter, "v%d = 1;", name);
    emit_line(emitter, "goto searched%d;", name);
    return;
  }
  const char *value = emit_node(emitter, node->folded);
  emit_line(emitter,
            node->bits == COMBINE_ADD ? "v%d = (ulong)v%d + (ulong)%s;"
                                      : "v%d = max((ulong)v%d, (ulong)%s);",
            name, name, value);
}

static void write_search(struct emitter *emitter, const struct node *node) {
  for (int i = 0; i < node->operand_count; i++)
    emit_node(emitter, node->operands[i]);
  int name = name_node(emitter, node);
  int mark = emitter->named_count;
  emit_line(emitter, "%s v%d = 0;", type_names[node->type], name);
  emit_open(emitter, "");
  emit_steps(emitter, node->steps, 0, arena_printf(emitter->arena, "goto searched%d", name),
             finish_search, node);
  emit_close(emitter, mark);
  emit_line(emitter, "searched%d:;", name);
  emit_halt(emitter);
}

static void write_either(struct emitter *emitter, const struct node *node) {
  const char *sure = emit_node(emitter, node->operands[0]);
  int name = name_node(emitter, node);
  int mark = emitter->named_count;
  emit_line(emitter, "int v%d = %s;", name, sure);
  emit_open(emitter, "if (!v%d)", name);
  emit_line(emitter, "v%d = %s;", name, emit_node(emitter, node->operands[1]));
  emit_close(emitter, mark);
}

/* Sums, differences and products wrap at their own width. Scratch that no row has written holds
 * anything, and is clamped before it is used. */
static void write_checked(struct emitter *emitter, const struct node *node, const char **operands) {
  if (!SIEVE_CHECKING || node->type == MACHINE_DOUBLE ||
      (node->op == OP_LOAD && node->array->kind == ARRAY_SCRATCH)) {
    write_value(emitter, node, operands);
    return;
  }
  bool wraps = node->op >= OP_ADD && node->op <= OP_MULTIPLY;
  text_format(emitter->body, "in_range(q, (%s)(", wraps ? type_names[node->type] : "long");
  write_value(emitter, node, operands);
  text_format(emitter->body, "), %d, %d)", add_number(emitter, node->low), emitter->name_count);
  add_number(emitter, node->high);
}

/* In a call, a column of text is followed by a row of it, unless the function is a user's. */
static void write_statement(struct emitter *emitter, const struct node *node) {
  const char **operands =
      (const char **)arena_array(emitter->arena, (size_t)node->operand_count, sizeof(char *));
  for (int i = 0; i < node->operand_count; i++) {
    operands[i] = emit_node(emitter, node->operands[i]);
    const struct node *before = i > 0 ? node->operands[i - 1] : NULL;
    if (before && before->op == OP_ARRAY && before->array->input && !node->source)
      operands[i] = item_index(emitter, before->array, operands[i]);
  }
  if (node->op == OP_FIND) {
    write_find(emitter, node, operands);
    return;
  }
  text_indent(emitter->body, 2 * emitter->depth);
  text_format(emitter->body, "const %s v%d = ", type_names[node->type], name_node(emitter, node));
  write_checked(emitter, node, operands);
  text_append(emitter->body, ";\n");
}

const char *emit_node(struct emitter *emitter, const struct node *node) {
  emitter->uses_statistics |= node->op == OP_CALL && strstr(node->name, "statistic_") == node->name;
  emitter->uses_sums |= node->op == OP_CALL && strstr(node->name, "sum_") == node->name;
  if (node == emitter->row)
    return "row";
  if (!emitter->names[node->number]) {
    switch (node->op) {
    case OP_CONSTANT:
      return constant(emitter, node);
    case OP_ARGUMENT:
      return argument(emitter, node);
    case OP_ARRAY:
      if (node->bits)
        return writable_array(emitter, node);
      emitter->uses_text = true;
      return emit_array(emitter, node->array);
    case OP_VARIABLE:
      if (!node->binding)
        arena_fail(emitter->arena, SIEVE_DECLINED,
                   "a subquery is correlated in a way that has no kernel");
      return emit_node(emitter, node->binding);
    case OP_EITHER:
      write_either(emitter, node);
      break;
    case OP_EXISTS:
    case OP_FOLD:
      write_search(emitter, node);
      break;
    default:
      write_statement(emitter, node);
    }
  }
  return numbered(emitter, "v", emitter->names[node->number]);
}

/* Gives struct query what kernels/scan/pace.cl needs. */
static void add_pace(struct emitter *emitter) {
  struct node *most = emitter->kernel->most_steps = ARENA_NEW(emitter->arena, struct node);
  *most = (struct node){.op = OP_ARGUMENT, .type = MACHINE_INT};
  emit_setting(emitter, "most_steps", most);
  text_append(emitter->fields, "  struct pace *pace;\n");
  text_append(emitter->values, ", &pace");
}

static void open_loop(struct emitter *emitter, const struct step *step, const char *first) {
  if (!emitter->kernel->most_steps)
    add_pace(emitter);
  const char *next = emit_array(emitter, step->next);
  int row = name_node(emitter, step->row);
  if (!step->present) {
    emit_open(emitter, "for (int v%d = %s - 1; v%d >= 0 && may_step(q); v%d = (int)%s[%s] - 1)",
              row, first, row, row, next,
              item_index(emitter, step->next, numbered(emitter, "v", row)));
    return;
  }
  int present = name_node(emitter, step->present);
  emit_open(emitter,
            "for (int link%d = %s, matched%d = 0; link%d >= 0 && may_step(q); "
            "link%d = link%d ? (int)%s[%s] : -1)",
            row, first, row, row, row, row, next,
            item_index(emitter, step->next, arena_printf(emitter->arena, "link%d - 1", row)));
  emit_line(emitter, "const int v%d = link%d != 0, v%d = link%d - v%d;", present, row, row, row,
            present);
  const char *condition = emit_node(emitter, step->condition);
  emit_line(emitter, "if (v%d ? !%s : matched%d) continue;", present, condition, row);
  emit_line(emitter, "matched%d = 1;", row);
}

void emit_steps(struct emitter *emitter, const struct steps *steps, int first, const char *drop,
                void (*finish)(struct emitter *emitter, const void *context), const void *context) {
  int index = first;
  for (; index < steps->count && !steps->items[index].first; index++) {
    const char *condition = emit_node(emitter, steps->items[index].condition);
    emit_line(emitter, "if (!%s) %s;", condition, drop);
  }
  if (index == steps->count) {
    finish(emitter, context);
    return;
  }
  const char *link = emit_node(emitter, steps->items[index].first);
  int mark = emitter->named_count;
  open_loop(emitter, &steps->items[index], link);
  emit_steps(emitter, steps, index + 1, "continue", finish, context);
  emit_close(emitter, mark);
}
