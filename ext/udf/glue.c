#include "udf/glue.h"

#include "kernels.h"

/* So that several definitions can stand in one kernel, and before Sieve's own macros. */
static const char forget[] =
    "#undef STANDALONE\n#undef USER\n#undef ENTRY\n#undef RESULT\n#undef STORED_RESULT\n"
    "#undef STATE\n#undef PARAMETERS\n#undef ARGUMENTS\n#undef ROW_ARGUMENTS\n#undef SAVE_ROW\n"
    "#undef ROW_WORDS\n#undef EACH_GLOBAL\n#undef GLOBALS\n#undef PASS_GLOBALS\n"
    "#undef GLOBALS_OF_init\n#undef GLOBALS_OF_merge\n#undef GLOBALS_OF_final\n";

/* A CPU's compiler vectorises a loop only if it inlines all that the loop calls. */
#define ON_A_CPU(line) "#if defined(__x86_64__) || defined(__aarch64__)\n" line "\n#endif\n"
static const char inlined[] =
    ON_A_CPU("#pragma clang attribute push(__attribute__((always_inline)), apply_to = "
             "function)") "%s" ON_A_CPU("#pragma clang attribute pop");

/* A bool has no fixed size in memory. */
static const char *stored_name(const struct number_type *type) {
  return type->high == 1 ? "uchar" : type->name;
}

static bool is_global(const struct user_parameter *parameter) {
  return parameter->binding == BINDING_GLOBAL || parameter->binding == BINDING_GLOBAL_COUNT;
}

/* Text arrives as an array, and a start and a length within it. */
static void write_passing(sqlite3_str *out, const struct signature *entry) {
  sqlite3_str_appendall(out, "\n#define PARAMETERS ");
  for (int i = 0; i < entry->count; i++) {
    const struct user_parameter *parameter = &entry->parameters[i];
    if (parameter->binding == BINDING_TEXT)
      sqlite3_str_appendf(out, ", __global const uchar *p%d, long start%d", i, i);
    else if (parameter->binding != BINDING_NONE && !is_global(parameter))
      sqlite3_str_appendf(out, ", %s p%d", parameter->type->name, i);
  }
  sqlite3_str_appendall(out, "\n#define ARGUMENTS ");
  for (int i = 0; i < entry->count; i++) {
    const struct user_parameter *parameter = &entry->parameters[i];
    const char *comma = i > 0 ? ", " : "";
    if (parameter->binding == BINDING_TEXT)
      sqlite3_str_appendf(out, "%s(__global const void *)(p%d + start%d)", comma, i, i);
    else if (is_global(parameter))
      sqlite3_str_appendf(out, "%sg%d", comma, parameter->global);
    else if (parameter->binding != BINDING_NONE)
      sqlite3_str_appendf(out, "%sp%d", comma, i);
  }
}

static void write_rows(sqlite3_str *out, const struct signature *entry) {
  sqlite3_str_appendall(out, "\n#define ROW_ARGUMENTS ");
  for (int i = 0, word = 0; i < entry->count; i++) {
    const struct user_parameter *parameter = &entry->parameters[i];
    if (parameter->binding == BINDING_NUMBER)
      sqlite3_str_appendf(out, ", *(__global const %s *)(row + %d)", stored_name(parameter->type),
                          word++);
    else if (parameter->binding == BINDING_TEXT)
      sqlite3_str_appendf(out, ", bytes, row[%d] >> 32", word);
    else if (parameter->binding == BINDING_TEXT_COUNT)
      sqlite3_str_appendf(out, ", (uint)row[%d]", word++);
  }
  sqlite3_str_appendall(out, "\n#define SAVE_ROW ");
  for (int i = 0, word = 0; i < entry->count; i++)
    if (entry->parameters[i].binding == BINDING_NUMBER)
      sqlite3_str_appendf(out, "*(__global %s *)(row + %d) = p%d; ",
                          stored_name(entry->parameters[i].type), word++, i);
}

static void write_globals(sqlite3_str *out, const struct definition *definition) {
  static const char *const forms[][2] = {
      {"EACH_GLOBAL(X)", " X(%s, g%d)"}, {"GLOBALS", ", %s g%d"}, {"PASS_GLOBALS", ", %.0sg%d"}};
  for (int form = 0; form < COUNT_OF(forms); form++) {
    sqlite3_str_appendf(out, "\n#define %s ", forms[form][0]);
    for (int i = 0; i < definition->global_count; i++) {
      char type[32] = "long";
      if (definition->globals[i]->pointer)
        sqlite3_snprintf(sizeof type, type, "__global const %s *",
                         stored_name(definition->globals[i]->type));
      sqlite3_str_appendf(out, forms[form][1], type, i);
    }
  }
}

static void write_globals_of(sqlite3_str *out, const struct definition *definition,
                             const char *name) {
  const struct signature *function = user_source_find(&definition->source, name);
  sqlite3_str_appendf(out, "\n#define GLOBALS_OF_%s ", name);
  for (int i = 0; function && i < function->count; i++)
    if (is_global(&function->parameters[i]))
      sqlite3_str_appendf(out, ", g%d", function->parameters[i].global);
}

static const char *macros_of(struct definition *definition) {
  sqlite3_str *out = arena_builder(&definition->arena);
  const char *prefix = definition->source.prefix;
  sqlite3_str_appendf(out, "#define USER(name) %s##name\n#define ENTRY %s%s\n", prefix, prefix,
                      definition->entry->name);
  sqlite3_str_appendf(out, "#define RESULT %s\n#define STORED_RESULT %s", definition->result->name,
                      stored_name(definition->result));
  if (definition->function.kind == DEFINITION_AGGREGATE) {
    const struct user_parameter *state = user_source_find(&definition->source, "init")->parameters;
    sqlite3_str_appendf(out, "\n#define STATE %s",
                        state->own_type ? state->own_type : state->type->name);
    write_globals_of(out, definition, "init");
    write_globals_of(out, definition, "merge");
    write_globals_of(out, definition, "final");
  } else if (definition->function.kind == DEFINITION_MAP_REDUCE) {
    write_globals_of(out, definition, "combine");
    write_globals_of(out, definition, "reduce");
  }
  write_globals(out, definition);
  write_passing(out, definition->entry);
  write_rows(out, definition->entry);
  sqlite3_str_appendf(out, "\n#define ROW_WORDS %d\n", definition->function.argument_count);
  return arena_text(&definition->arena, out);
}

/* The emitter precedes the user's source, which must not see the macros' short names. */
static const char *map_reduce_program(struct definition *definition) {
  struct arena *arena = &definition->arena;
  const struct signature *reduce = user_source_find(&definition->source, "reduce");
  const char *pairs = arena_printf(
      arena, "#define KEY %s\n#define VALUE %s\n#define TEXT_KEYS %d\n#define COMBINES %d\n",
      stored_name(reduce->parameters->type), stored_name(reduce_values(reduce)->type),
      reduce->parameters->pointer, user_source_find(&definition->source, "combine") != NULL);
  return arena_printf(arena,
                      "%s%s#undef KEY\n#undef VALUE\n#undef TEXT_KEYS\n#undef COMBINES\n%s%s%s%s",
                      pairs, kernel_udf_emitter, definition->source.text, pairs,
                      macros_of(definition), kernel_udf_map_reduce);
}

void user_glue_write(struct definition *definition) {
  struct arena *arena = &definition->arena;
  const struct user_source *source = &definition->source;
  if (definition->function.kind >= DEFINITION_MAP_REDUCE) {
    definition->program = definition->function.kind == DEFINITION_KERNELS
                              ? source->text
                              : map_reduce_program(definition);
    return;
  }
  const char *macros = macros_of(definition);
  const char *glue =
      definition->function.kind == DEFINITION_FUNCTION ? kernel_udf_function : kernel_udf_aggregate;
  const char *format = "%s#define STANDALONE %d\n%s%s%s";
  definition->program = arena_printf(arena, format, source->text, 1, macros, glue, forget);
  definition->callable = arena_printf(arena, format, arena_printf(arena, inlined, source->text), 0,
                                      macros, glue, forget);
}
