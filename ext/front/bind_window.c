/* What follows a call: OVER, or an aggregate's own ORDER BY. */
#include "front/bind_internal.h"

static const struct ast *named_window(struct binder *binder, const struct core *core,
                                      const struct ast *window) {
  const struct ast *windows = ast_child(core->ast, AST_WINDOWS), *found = NULL;
  for (int i = 0; windows && i < windows->count && windows->children[i] != window; i++)
    if (sqlite3_stricmp(windows->children[i]->alias, window->name) == 0)
      found = windows->children[i];
  if (!found)
    binder_decline(binder, "Sieve cannot tell which window is meant");
  return found;
}

static void add_order(struct binder *binder, const struct instance *instance, struct over *over,
                      const struct ast *order) {
  for (int i = 0; order && i < order->count; i++) {
    const struct ast *term = order->children[i];
    ARENA_PUSH(binder->arena, over->terms, over->term_count,
               ((struct ordering){bind_expression(binder, instance, term->children[0]),
                                  term->descending, term->nulls_first}));
  }
}

static struct frame_bound bind_bound(struct binder *binder, const struct ast *ast) {
  struct frame_bound bound = {(enum bound_kind)ast->index, NULL};
  if (ast->count > 0 &&
      !expr_is_constant(bound.offset = bind_expression(binder, NULL, ast->children[0])))
    binder_decline(binder, "the offset of a frame is not a constant");
  return bound;
}

static void add_window(struct binder *binder, const struct instance *instance, struct over *over,
                       const struct ast *window) {
  binder_descend(binder);
  if (window->name)
    add_window(binder, instance, over, named_window(binder, instance->core, window));
  binder->depth--;
  for (int i = 0; i < window->count && window->children[i]->kind >= AST_OPERATION; i++) {
    ARENA_PUSH(
        binder->arena, over->terms, over->term_count,
        ((struct ordering){bind_expression(binder, instance, window->children[i]), false, true}));
    over->partition_count++;
  }
  add_order(binder, instance, over, ast_child(window, AST_ORDER));
  const struct ast *frame = ast_child(window, AST_FRAME);
  if (!frame)
    return;
  over->frame.exclusion = frame->exclusion;
  over->frame.unit = (enum frame_unit)frame->index;
  over->frame.start = bind_bound(binder, frame->children[0]);
  if (frame->count > 1)
    over->frame.end = bind_bound(binder, frame->children[1]);
}

const struct over *bind_over(struct binder *binder, const struct instance *instance,
                             const struct ast *call) {
  struct over *over = ARENA_NEW(binder->arena, struct over);
  over->frame =
      (struct frame){FRAME_RANGE, {BOUND_UNBOUNDED, NULL}, {BOUND_CURRENT, NULL}, EXCLUDE_UNSAID};
  const struct ast *window = ast_child(call, AST_WINDOW);
  if (window)
    add_window(binder, instance, over, window);
  else
    add_order(binder, instance, over, ast_child(call, AST_ORDER));
  return over;
}
