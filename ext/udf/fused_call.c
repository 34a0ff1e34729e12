#include "udf/fused_call.h"

#include "plan/scalar/domain.h"
#include "plan/scalar/scalar.h"
#include "plan/scalar/text.h"

#include <math.h>

enum {
  CALL_COST = 200
};

/* What all calls of one definition in a plan share, so that equal calls are one node. */
struct user_link {
  struct user_link *next;
  const struct definition *definition;
  struct node **globals;
  const char *call_name;
};

/* Its length is an argument, so new values need no new kernel. */
static struct node *global_operand(struct planner *planner,
                                   const struct user_parameter *parameter) {
  bool counts = parameter->binding == BINDING_GLOBAL_COUNT;
  const struct global *global =
      global_require(planner->request.connection, planner->arena, parameter[-counts].name);
  if (counts) {
    struct node *count = node_mutable_argument(planner->nodes, 0, INT64_MAX);
    count->bits = global_count(global);
    return count;
  }
  void *items;
  struct array *table =
      planner_table(planner, parameter->type->width, global_count(global) + 1, &items);
  global_store(global, parameter->type, items);
  return node_address(planner->nodes, table);
}

static const struct user_link *link_of(struct planner *planner,
                                       const struct definition *definition) {
  for (const struct user_link *link = planner->user_links; link; link = link->next)
    if (link->definition == definition)
      return link;
  const struct device_traits *device = planner->request.device;
  if (device && definition->source.uses_doubles && !device->fp64)
    DECLINE(planner, "%s has no double precision (fp64)", device->name);
  struct user_link link = {planner->user_links, definition, NULL,
                           arena_printf(planner->arena, "%ssieve_call", definition->source.prefix)};
  for (int count = 0; count < definition->global_count;)
    ARENA_PUSH(planner->arena, link.globals, count,
               global_operand(planner, definition->globals[count]));
  planner->user_links = ARENA_NEW(planner->arena, struct user_link);
  *planner->user_links = link;
  return planner->user_links;
}

static void push(struct planner *planner, struct user_arguments *arguments, struct node *node) {
  ARENA_PUSH(planner->arena, arguments->items, arguments->count, node);
}

static void add_text(struct planner *planner, struct user_arguments *arguments,
                     const struct term *term) {
  struct nodes *nodes = planner->nodes;
  if (term->kind == TERM_NUMBER ||
      (term->kind == TERM_CODE &&
       term->layout->types & (1U << SQLITE_INTEGER | 1U << SQLITE_FLOAT)))
    term = domain_code(planner, domain_map(planner, term, "CAST(c0 AS TEXT)"));
  if (term->span.at)
    term = domain_code(planner, term);
  bool coded = term->kind == TERM_CODE;
  struct node *array = node_address(nodes, coded ? text_table(planner, term->layout) : term->text);
  struct node *row = coded ? term->code : term->input->row;
  push(planner, arguments, array);
  push(planner, arguments, node_call(nodes, "text_start", 0, INT64_MAX, OPERANDS(array, row)));
  push(planner, arguments, node_call(nodes, "text_bytes", 0, INT32_MAX, OPERANDS(array, row)));
}

void user_arguments_add(struct planner *planner, struct user_arguments *arguments,
                        const struct user_parameter *parameter, const struct term *term) {
  arguments->null = node_or(planner->nodes, arguments->null, term->null);
  if (parameter->binding == BINDING_TEXT)
    add_text(planner, arguments, term);
  else if (parameter->type->real)
    push(planner, arguments, term_double(planner, arithmetic_real(planner, term)));
  else
    push(planner, arguments, arithmetic_integer(planner, term)->integer);
}

struct user_arguments user_arguments_of(struct planner *planner,
                                        const struct definition *definition,
                                        const struct expr *call, const struct term *only) {
  struct user_arguments arguments = {.null = planner->zero};
  for (int i = 0, next = 0; i < definition->entry->count; i++) {
    const struct user_parameter *parameter = &definition->entry->parameters[i];
    if (parameter_takes_argument(parameter))
      user_arguments_add(planner, &arguments, parameter,
                         only ? only : scalar_term(planner, call->arguments[next++]));
  }
  return arguments;
}

/* As `scattered` it stays out of the branch-free filters, and so runs after them. */
struct node *user_glue_call(struct planner *planner, const struct definition *definition,
                            const char *name, const struct number_type *type, struct node **leading,
                            const struct user_arguments *arguments) {
  const struct user_link *link = link_of(planner, definition);
  struct user_arguments all = {0};
  for (; *leading; leading++)
    push(planner, &all, *leading);
  for (int i = 0; arguments && i < arguments->count; i++)
    push(planner, &all, arguments->items[i]);
  for (int i = 0; i < definition->global_count; i++)
    push(planner, &all, link->globals[i]);
  name = strcmp(name, "call") == 0
             ? link->call_name
             : arena_printf(planner->arena, "%ssieve_%s", definition->source.prefix, name);
  return node_intern(planner->nodes,
                     (struct node){.op = OP_CALL,
                                   .type = type->real ? MACHINE_DOUBLE : MACHINE_INT,
                                   .bits = definition->function.kind == DEFINITION_FUNCTION,
                                   .name = name,
                                   .source = definition->callable,
                                   .low = type->low,
                                   .high = type->high,
                                   .operands = all.items,
                                   .operand_count = all.count,
                                   .cost = CALL_COST,
                                   .scattered = true});
}

const struct term *user_result_term(struct planner *planner, const struct definition *definition,
                                    struct node *value, struct node *null) {
  const struct number_type *type = definition->result;
  if (!type->real)
    return term_integer(planner, value, null, type->low, type->high);
  struct node *nan = node_call(planner->nodes, "isnan", 0, 1, OPERANDS(value));
  return term_real(planner, value, node_or(planner->nodes, null, nan),
                   (struct interval){-INFINITY, INFINITY, 0});
}

const struct term *user_function_term(struct planner *planner, const struct user_function *function,
                                      const struct expr *call) {
  const struct definition *definition = definition_of(function);
  struct user_arguments arguments = user_arguments_of(planner, definition, call, NULL);
  struct node *value = user_glue_call(planner, definition, "call", definition->result,
                                      OPERANDS(arguments.null), &arguments);
  return user_result_term(planner, definition, value, arguments.null);
}
