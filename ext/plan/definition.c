#include "plan/definition.h"

#include <math.h>

const struct definition *definition_find(const struct connection *connection, const char *name) {
  const struct definition *each = connection->definitions ? connection->definitions->latest : NULL;
  while (each && sqlite3_stricmp(each->name, name) != 0)
    each = each->next;
  return each;
}

struct global *global_find(const struct connection *connection, const char *name) {
  struct global *each = connection->definitions ? connection->definitions->globals : NULL;
  while (each && sqlite3_stricmp(each->name, name) != 0)
    each = each->next;
  return each;
}

const struct global *global_require(const struct connection *connection, struct arena *arena,
                                    const char *name) {
  const struct global *global = global_find(connection, name);
  if (!global)
    arena_fail(arena, SQLITE_ERROR,
               "there is no global %s; make it with sieve_define_global('%s', 'SELECT ...')", name,
               name);
  return global;
}

void global_store(const struct global *global, const struct number_type *type, void *items) {
  const struct value *values = (const struct value *)global->values.bytes;
  for (size_t i = 0; i < global_count(global); i++) {
    struct value value = values[i];
    if (!type->real && value.type == SQLITE_FLOAT)
      value = value_integer((int64_t)fmax(fmin(value.real, 0x1.fffffffffffffp62), -0x1p63));
    number_store(type, value, (char *)items + i * (size_t)type->width);
  }
}

bool parameter_counts(const struct user_parameter *parameter, const char *name) {
  size_t length = strlen(name);
  return !parameter->pointer && parameter->type && strncmp(parameter->name, name, length) == 0 &&
         strcmp(parameter->name + length, "_count") == 0;
}

/* Gives bindings to the parameters from `first` on, and returns how many of them SQL supplies. */
static int bind_parameters(struct arena *arena, struct signature *function, int first) {
  int supplied = 0;
  for (int i = first; i < function->count; i++) {
    struct user_parameter *parameter = &function->parameters[i];
    if (!parameter->type || parameter->local || (parameter->pointer && !parameter->constant))
      arena_fail(
          arena, SQLITE_ERROR,
          "the parameter %s of %s() must be a number, or a __global const pointer to numbers",
          parameter->name, function->name);
    bool counted = i + 1 < function->count && parameter_counts(parameter + 1, parameter->name);
    bool text = parameter->pointer && parameter->type->width == 1;
    if (text && !counted)
      arena_fail(arena, SQLITE_ERROR, "the text %s of %s() must be followed by long %s_count",
                 parameter->name, function->name, parameter->name);
    parameter->binding = !parameter->pointer ? BINDING_NUMBER
                         : text              ? BINDING_TEXT
                                             : BINDING_GLOBAL;
    supplied += parameter->binding != BINDING_GLOBAL;
    if (parameter->pointer && counted)
      function->parameters[++i].binding = text ? BINDING_TEXT_COUNT : BINDING_GLOBAL_COUNT;
  }
  return supplied;
}

static _Noreturn void refuse_form(struct definition *definition, const char *form) {
  arena_fail(&definition->arena, SQLITE_ERROR, "the source must define %s", form);
}

/* A function whose first parameter is a pointer. */
static struct signature *require(struct definition *definition, const char *name,
                                 const char *form) {
  struct signature *function = user_source_find(&definition->source, name);
  if (!function || function->count == 0 || !function->parameters->pointer)
    refuse_form(definition, form);
  return function;
}

static struct signature *bind_function(struct definition *definition) {
  const struct user_source *source = &definition->source;
  struct signature *function = user_source_find(source, definition->name);
  if (!function && source->function_count > 0)
    function = &source->functions[source->function_count - 1];
  if (!function || !function->result)
    refuse_form(definition, "a function that returns a number, as in double f(double x) { ... }");
  definition->result = function->result;
  return function;
}

static struct signature *bind_aggregate(struct definition *definition) {
  const struct user_parameter *state =
      require(definition, "init", "void init(STATE *state)")->parameters;
  if (!state->own_type && !state->type)
    refuse_form(definition, "the type of its state");
  require(definition, "merge", "void merge(STATE *state, const STATE *other)");
  const char *form = "final(const STATE *state), which returns a number";
  if (!(definition->result = require(definition, "final", form)->result))
    refuse_form(definition, form);
  return require(definition, "step", "void step(STATE *state, ...)");
}

static struct signature *bind_map_reduce(struct definition *definition) {
  const char *form = "reduce(KEY key, __global const VALUE *values, long values_count), which "
                     "returns a number; KEY and VALUE are numbers, or the key is text";
  struct signature *reduce = user_source_find(&definition->source, "reduce");
  if (!reduce || !reduce->result || reduce->count < 3 ||
      reduce->count != 3 + reduce->parameters->pointer || !reduce->parameters->type)
    refuse_form(definition, form);
  const struct user_parameter *values = &reduce->parameters[reduce->count - 2];
  if (!values->pointer || !values->type)
    refuse_form(definition, form);
  definition->result = reduce->result;
  return require(definition, "map", "void map(emitter *out, ...)");
}

void definition_bind(struct definition *definition) {
  if (definition->kind == DEFINITION_KERNELS) {
    for (int i = 0; i < definition->source.function_count; i++)
      if (definition->source.functions[i].is_kernel)
        return;
    refuse_form(definition, "a __kernel");
  }
  struct signature *entry = definition->kind == DEFINITION_FUNCTION ? bind_function(definition)
                            : definition->kind == DEFINITION_AGGREGATE
                                ? bind_aggregate(definition)
                                : bind_map_reduce(definition);
  definition->entry = entry;
  definition->argument_count =
      bind_parameters(&definition->arena, entry, definition->kind != DEFINITION_FUNCTION);
}
