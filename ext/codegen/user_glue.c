#include "codegen/user_glue.h"

#include "kernels.h"

/* So that several definitions can stand in one kernel, and before Sieve's own macros. */
static const char forget[] =
    "#undef STANDALONE\n#undef USER\n#undef ENTRY\n#undef RESULT\n#undef STORED_RESULT\n"
    "#undef STATE\n#undef PARAMETERS\n#undef ARGUMENTS\n#undef GLOBALS\n#undef ROW_ARGUMENTS\n"
    "#undef ROW_WORDS\n";

/* A bool has no fixed size in memory. */
static const char *stored_name(const struct number_type *type) {
  return type->high == 1 ? "uchar" : type->name;
}

static void write_passing(sqlite3_str *out, const struct definition *definition) {
  const struct signature *entry = definition->entry;
  int first = definition->kind != DEFINITION_FUNCTION;
  sqlite3_str_appendall(out, "\n#define PARAMETERS ");
  for (int i = first; i < entry->count; i++)
    sqlite3_str_appendf(out, ", %s p%d",
                        entry->parameters[i].pointer ? "__global const void *"
                                                     : entry->parameters[i].type->name,
                        i);
  sqlite3_str_appendall(out, "\n#define ARGUMENTS ");
  for (int i = first; i < entry->count; i++)
    sqlite3_str_appendf(out, "%sp%d", i ? ", " : "", i);
}

static void write_rows(sqlite3_str *out, const struct definition *definition) {
  const struct signature *entry = definition->entry;
  sqlite3_str_appendall(out, "\n#define GLOBALS ");
  for (int i = 0; i < entry->count; i++) {
    const struct user_parameter *parameter = &entry->parameters[i];
    if (parameter->binding == BINDING_GLOBAL)
      sqlite3_str_appendf(out, ", __global const %s *g%d", parameter->type->name, i);
    else if (parameter->binding == BINDING_GLOBAL_COUNT)
      sqlite3_str_appendf(out, ", long g%d", i);
  }
  sqlite3_str_appendall(out, "\n#define ROW_ARGUMENTS ");
  for (int i = 0, word = 0; i < entry->count; i++) {
    const struct user_parameter *parameter = &entry->parameters[i];
    if (parameter->binding == BINDING_NUMBER)
      sqlite3_str_appendf(out, ", *(__global const %s *)(row + %d)", stored_name(parameter->type),
                          word++);
    else if (parameter->binding == BINDING_TEXT)
      sqlite3_str_appendf(out, ", (__global const %s *)(bytes + (row[%d] >> 32))",
                          parameter->type->name, word);
    else if (parameter->binding == BINDING_TEXT_COUNT)
      sqlite3_str_appendf(out, ", (uint)row[%d]", word++);
    else if (parameter->binding != BINDING_NONE)
      sqlite3_str_appendf(out, ", g%d", i);
  }
  sqlite3_str_appendf(out, "\n#define ROW_WORDS %d\n", definition->argument_count);
}

static const char *macros_of(struct definition *definition) {
  sqlite3_str *out = arena_builder(&definition->arena);
  const char *prefix = definition->source.prefix;
  sqlite3_str_appendf(out, "#define USER(name) %s##name\n#define ENTRY %s%s\n", prefix, prefix,
                      definition->entry->name);
  sqlite3_str_appendf(out, "#define RESULT %s\n#define STORED_RESULT %s", definition->result->name,
                      stored_name(definition->result));
  if (definition->kind == DEFINITION_AGGREGATE) {
    const struct user_parameter *state = user_source_find(&definition->source, "init")->parameters;
    sqlite3_str_appendf(out, "\n#define STATE %s",
                        state->own_type ? state->own_type : state->type->name);
  }
  write_passing(out, definition);
  write_rows(out, definition);
  return arena_text(&definition->arena, out);
}

/* The emitter precedes the user's source, which must not see the macros' short names. */
static const char *map_reduce_program(struct definition *definition) {
  struct arena *arena = &definition->arena;
  const struct signature *reduce = user_source_find(&definition->source, "reduce");
  const char *pairs = arena_printf(
      arena, "#define KEY %s\n#define VALUE %s\n#define TEXT_KEYS %d\n#define COMBINES %d\n",
      stored_name(reduce->parameters->type),
      stored_name(reduce->parameters[reduce->count - 2].type), reduce->parameters->pointer,
      user_source_find(&definition->source, "combine") != NULL);
  return arena_printf(arena,
                      "%s%s#undef KEY\n#undef VALUE\n#undef TEXT_KEYS\n#undef COMBINES\n%s%s%s%s",
                      pairs, kernel_user_emitter, definition->source.text, pairs,
                      macros_of(definition), kernel_user_map_reduce);
}

void user_glue_write(struct definition *definition) {
  struct arena *arena = &definition->arena;
  const struct user_source *source = &definition->source;
  if (definition->kind >= DEFINITION_MAP_REDUCE) {
    definition->program =
        definition->kind == DEFINITION_KERNELS ? source->text : map_reduce_program(definition);
    return;
  }
  const char *macros = macros_of(definition);
  const char *glue =
      definition->kind == DEFINITION_FUNCTION ? kernel_user_function : kernel_user_aggregate;
  const char *format = "%s#define STANDALONE %d\n%s%s%s";
  definition->program = arena_printf(arena, format, source->text, 1, macros, glue, forget);
  definition->callable = arena_printf(arena, format, source->text, 0, macros, glue, forget);
  definition->call_name = arena_printf(arena, "%ssieve_call", source->prefix);
  definition->final_name = arena_printf(arena, "%ssieve_final", source->prefix);
}
