#include "udf/definition.h"

#include <math.h>

struct global *global_find(const struct connection *connection, const char *name) {
  struct global *each = connection->globals;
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

/* Whether the parameter after this one is its length. */
static bool is_counted(const struct signature *function, int index) {
  const struct user_parameter *parameter = &function->parameters[index];
  return parameter->pointer && index + 1 < function->count &&
         parameter_counts(parameter + 1, parameter->name);
}

static bool is_array(const struct user_parameter *parameter) {
  return parameter->type && parameter->pointer && parameter->constant && !parameter->local;
}

/* Returns how many parameters the global takes. */
static int bind_global(struct definition *definition, struct signature *function, int index) {
  int count = 1 + is_counted(function, index);
  for (int i = 0; i < count; i++) {
    struct user_parameter *parameter = &function->parameters[index + i];
    parameter->binding = i == 0 ? BINDING_GLOBAL : BINDING_GLOBAL_COUNT;
    parameter->global = definition->global_count;
    ARENA_PUSH(&definition->arena, definition->globals, definition->global_count, parameter);
  }
  return count;
}

/* The parameters from `first` on are SQL's arguments, or globals. */
static void bind_entry(struct definition *definition, struct signature *function, int first) {
  struct arena *arena = &definition->arena;
  definition->entry = function;
  for (int i = first; i < function->count; i++) {
    struct user_parameter *parameter = &function->parameters[i];
    if (!parameter->type || (parameter->pointer && !is_array(parameter)))
      arena_fail(
          arena, SQLITE_ERROR,
          "the parameter %s of %s() must be a number, or a __global const pointer to numbers",
          parameter->name, function->name);
    if (parameter->pointer && parameter->type->width > 1) {
      i += bind_global(definition, function, i) - 1;
      continue;
    }
    definition->function.argument_count++;
    parameter->binding = parameter->pointer ? BINDING_TEXT : BINDING_NUMBER;
    if (!parameter->pointer)
      continue;
    if (!is_counted(function, i))
      arena_fail(arena, SQLITE_ERROR, "the text %s of %s() must be followed by long %s_count",
                 parameter->name, function->name, parameter->name);
    function->parameters[++i].binding = BINDING_TEXT_COUNT;
    definition->function.takes_text = true;
  }
}

/* After its first `fixed` parameters, any other function that Sieve calls may take globals. */
static struct signature *bind_globals(struct definition *definition, struct signature *function,
                                      int fixed) {
  for (int i = fixed; function && i < function->count; i += bind_global(definition, function, i))
    if (!is_array(&function->parameters[i]))
      arena_fail(&definition->arena, SQLITE_ERROR,
                 "the parameter %s of %s() must be a global: a __global const pointer to numbers",
                 function->parameters[i].name, function->name);
  return function;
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
  struct signature *function = user_source_find(source, definition->function.name);
  if (!function && source->function_count > 0)
    function = &source->functions[source->function_count - 1];
  if (!function || !function->result)
    refuse_form(definition, "a function that returns a number, as in double f(double x) { ... }");
  definition->result = function->result;
  return function;
}

static struct signature *bind_aggregate(struct definition *definition) {
  const struct user_parameter *state =
      bind_globals(definition, require(definition, "init", "void init(STATE *state)"), 1)
          ->parameters;
  if (!state->own_type && !state->type)
    refuse_form(definition, "the type of its state");
  bind_globals(definition,
               require(definition, "merge", "void merge(STATE *state, const STATE *other)"), 2);
  const char *form = "final(const STATE *state), which returns a number";
  definition->result = bind_globals(definition, require(definition, "final", form), 1)->result;
  if (!definition->result)
    refuse_form(definition, form);
  return require(definition, "step", "void step(STATE *state, ...)");
}

static struct signature *bind_map_reduce(struct definition *definition) {
  const char *form = "reduce(KEY key, __global const VALUE *values, long values_count), which "
                     "returns a number; KEY and VALUE are numbers, or the key is text";
  struct signature *reduce = user_source_find(&definition->source, "reduce");
  if (!reduce || !reduce->result || reduce->count < 3 ||
      reduce->count < 3 + reduce->parameters->pointer || !reduce->parameters->type)
    refuse_form(definition, form);
  const struct user_parameter *values = reduce_values(reduce);
  if (!values->pointer || !values->type)
    refuse_form(definition, form);
  bind_globals(definition, reduce, 3 + reduce->parameters->pointer);
  bind_globals(definition, user_source_find(&definition->source, "combine"), 2);
  definition->result = reduce->result;
  return require(definition, "map", "void map(emitter *out, ...)");
}

void definition_bind(struct definition *definition) {
  if (definition->function.kind == DEFINITION_KERNELS) {
    for (int i = 0; i < definition->source.function_count; i++)
      if (definition->source.functions[i].is_kernel)
        return;
    refuse_form(definition, "a __kernel");
  }
  struct signature *entry =
      definition->function.kind == DEFINITION_FUNCTION    ? bind_function(definition)
      : definition->function.kind == DEFINITION_AGGREGATE ? bind_aggregate(definition)
                                                          : bind_map_reduce(definition);
  bind_entry(definition, entry, definition->function.kind != DEFINITION_FUNCTION);
}
