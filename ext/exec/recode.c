#include "exec/recode.h"

#include "base/buffer.h"
#include "column/decimal.h"
#include "column/opened_layout.h"
#include "interpreter/interpreter.h"
#include "kernels.h"

#include <stdlib.h>

enum {
  GPU_GROUP_SIZE = 64,
  CPU_ROWS_AN_ITEM = 1 << 16,
  MOST_SCALE_CHANGE = 18, /* 10^18 fits a long */
  KIN_CODES_A_ROW = 16,   /* translating so many costs about as much as looking one value up */
  LEAST_SPARSE_WORDS = 1024
};

static struct argument number(uint64_t bits) {
  return (struct argument){.bits = bits};
}

/* Sets the last argument, `share`. The one before it is the number of items. */
static int launch(struct queue *queue, const char *prelude, const char *kernel,
                  struct argument *arguments, int count, struct error *error) {
  const struct device_traits *traits = queue_traits(queue);
  if (traits->builtin)
    return interpreter_launch_standalone(queue, kernel, arguments, error);
  double rows = (double)arguments[count - 2].bits;
  struct grid grid =
      grid_for(traits, (struct workload){rows, rows / CPU_ROWS_AN_ITEM, GPU_GROUP_SIZE, 0});
  arguments[count - 1] = number(traits->is_gpu ? 0 : arguments[count - 2].bits / grid.groups + 1);
  struct buffer source = {0};
  buffer_append_text(&source, prelude);
  buffer_append_text(&source, kernel_lib_values);
  buffer_append_text(&source, kernel_standalone_codes);
  buffer_append_text(&source, kernel_standalone_code_bits);
  buffer_append(&source, kernel_standalone_recode, strlen(kernel_standalone_recode) + 1);
  struct program *program = NULL;
  int status = source.failed ? error_no_memory(error)
                             : program_open(queue, (const char *)source.bytes, &program, error);
  buffer_free(&source);
  if (status == SQLITE_OK)
    status = queue_launch(queue, program, kernel, arguments, count, grid, error);
  program_release(program);
  return status;
}

static bool needs_table(const struct layout *from, const struct layout *to) {
  return from->kind == LAYOUT_DICTIONARY || to->kind == LAYOUT_DICTIONARY;
}

/* That of a layout with all its bits, or NULL. */
static const struct dictionary *dictionary_of(const struct layout *layout) {
  return layout->kind == LAYOUT_DICTIONARY && !layout->whole ? layout_opened(layout)->dictionary
                                                             : NULL;
}

static bool keeps_codes(struct codes_at old, const struct layout *to) {
  return hash_equal(old.layout->identity, to->identity) ||
         (old.layout->width == to->width && dictionary_begins(dictionary_of(to), old.dictionary));
}

bool recode_pays(const struct queue *queue, struct codes_at old, const struct layout *to,
                 int64_t rows) {
  const struct layout *from = old.layout;
  if (keeps_codes(old, to))
    return true;
  if (dictionaries_are_kin(old.dictionary, dictionary_of(to)))
    return from->high < (uint64_t)rows * KIN_CODES_A_ROW;
  if (from->kind == LAYOUT_TEXT || to->kind == LAYOUT_TEXT || to->whole)
    return false;
  if (needs_table(from, to))
    return from->high < from->low || from->high - from->low < (uint64_t)rows / 2;
  if (from->kind == LAYOUT_DOUBLE || to->kind == LAYOUT_DOUBLE)
    return queue_traits(queue)->fp64;
  return abs(from->scale - to->scale) <= MOST_SCALE_CHANGE;
}

struct translation {
  const struct layout *from, *to;
  const struct dictionary *dictionary; /* of `from`, if it has one */
  size_t count;
};

static int fill_table(void *context, void *memory, struct error *error) {
  (void)error;
  const struct translation *table = context;
  if (dictionaries_are_kin(table->dictionary, dictionary_of(table->to))) {
    dictionary_translate(table->dictionary, dictionary_of(table->to), table->to->width, memory);
    return SQLITE_OK;
  }
  for (size_t i = 0; i < table->count; i++) {
    uint64_t code = table->from->low + i;
    struct value value = table->dictionary ? dictionary_value(table->dictionary, code)
                                           : layout_value(table->from, code);
    if (!layout_code(table->to, value, &code))
      code = 0; /* no row that is being recoded holds it */
    code_write(memory, table->to->width, i, code);
  }
  return SQLITE_OK;
}

static uint64_t power_bits(bool wanted, int scale) {
  return wanted ? (uint64_t)value_real(decimal_power(scale)).integer : 0;
}

int recode_rows(struct queue *queue, struct codes_at from, struct codes_at to, int64_t rows,
                struct error *error) {
  const struct layout *old = from.layout, *new = to.layout;
  size_t width = (size_t) new->width;
  bool on_gpu = queue_traits(queue)->is_gpu;
  int64_t old_bits = layout_stored_bits(old, on_gpu), bits = layout_stored_bits(new, on_gpu);
  const struct layout any_codes = {LAYOUT_INTEGER, .high = UINT64_MAX};
  if (keeps_codes(from, new)) {
    if (old_bits == bits && (from.row | to.row | rows) * bits % 8 == 0)
      return queue_copy(queue, to.buffer, to.row * bits / 8, from.buffer, from.row * bits / 8,
                        rows * bits / 8, error);
    old = new = &any_codes;
  }
  struct device_buffer *table = NULL;
  struct translation translation = {old, new, from.dictionary, old->high + 1 - old->low};
  int status = needs_table(old, new) ? device_buffer_load(queue, (translation.count + 1) * width,
                                                          fill_table, &translation, &table, error)
                                     : SQLITE_OK;
  bool from_double = !table && old->kind == LAYOUT_DOUBLE;
  bool to_double = !table && new->kind == LAYOUT_DOUBLE;
  int growth = table || from_double || to_double ? 0 : new->scale - old->scale;
  struct argument arguments[] = {{.buffer = to.buffer},
                                 number(to.row),
                                 number(bits),
                                 number(new->base),
                                 number(power_bits(to_double, old->scale)),
                                 {.buffer = from.buffer},
                                 number(from.row),
                                 number(old_bits),
                                 number(table ? 0 - old->low : (uint64_t)old->base),
                                 number(power_bits(from_double, new->scale)),
                                 {.buffer = table},
                                 number(8 * width),
                                 number((uint64_t)decimal_power(growth > 0 ? growth : 0)),
                                 number((uint64_t)decimal_power(growth < 0 ? -growth : 0)),
                                 number(new->low <= new->high ? new->low : 0),
                                 number(new->high),
                                 number(rows),
                                 {0}};
  if (status == SQLITE_OK)
    status = launch(queue, "#define RECODE\n", "recode", arguments, COUNT_OF(arguments), error);
  device_buffer_release(table);
  return status;
}

static int copy_buffer(void *context, void *memory, struct error *error) {
  (void)error;
  const struct buffer *bytes = context;
  memcpy(memory, bytes->bytes, bytes->length);
  return SQLITE_OK;
}

static int spread_pairs(struct queue *queue, struct buffer *pairs, size_t count,
                        struct device_buffer **buffer, struct error *error) {
  struct device_buffer *list = NULL;
  *buffer = NULL;
  int status = device_buffer_load(queue, pairs->length, copy_buffer, pairs, &list, error);
  if (status == SQLITE_OK)
    status = device_buffer_create(queue, count * sizeof(uint64_t), buffer, error);
  struct argument arguments[] = {{.buffer = *buffer},
                                 {.buffer = list},
                                 number(pairs->length / sizeof(uint64_t[2])),
                                 number(count),
                                 {0}};
  if (status == SQLITE_OK)
    status = launch(queue, "", "spread", arguments, COUNT_OF(arguments), error);
  if (status == SQLITE_OK)
    status = queue_finish(queue, error);
  device_buffer_release(list);
  if (status != SQLITE_OK)
    device_buffer_release(*buffer);
  return status;
}

int upload_bitmap(struct queue *queue, const uint64_t *words, size_t count,
                  struct device_buffer **buffer, struct error *error) {
  struct buffer whole = {.bytes = (unsigned char *)words, .length = count * sizeof *words};
  struct buffer pairs = {0};
  bool sparse = count >= LEAST_SPARSE_WORDS;
  for (size_t i = 0; i < count && sparse; i++) {
    if (words[i] == 0)
      continue;
    buffer_append(&pairs, (uint64_t[]){i, words[i]}, sizeof(uint64_t[2]));
    sparse = !pairs.failed && pairs.length <= whole.length / 32;
  }
  int status = sparse && pairs.length > 0
                   ? spread_pairs(queue, &pairs, count, buffer, error)
                   : device_buffer_load(queue, whole.length, copy_buffer, &whole, buffer, error);
  buffer_free(&pairs);
  return status;
}
