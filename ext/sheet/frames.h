/* A window's partitions and frames, as the steps of kernels/sheet/frame.cl are given them. */
#ifndef SIEVE_SHEET_FRAMES_H
#define SIEVE_SHEET_FRAMES_H

#include "sheet/order.h"
#include "sheet/step.h"

#include "../../kernels/sheet/frame.cl"

/* A window over a sheet that is in its order. */
struct sorted_window {
  struct sheet *sheet;
  const struct window *window;
  struct order order;
  struct selection partitions, peers;
  struct field key; /* of a RANGE with an offset */
  struct frames_arguments {
    FRAME_PARAMETERS(ARRAY_ARGUMENT, NUMBER_ARGUMENT, VIEW_ARGUMENT)
  } frames;
};

/* The first arguments of such a step. */
#define ARRAY_OF_WINDOW(type, name) sorted->frames.name,
#define MEMBER_OF_WINDOW(name) sorted->frames.name,
#define FRAMES_OF_SORTED FRAME_PARAMETERS(ARRAY_OF_WINDOW, MEMBER_OF_WINDOW, MEMBER_OF_WINDOW)

/* The first three members are set, and this sets the rest. */
void frames_open(struct sorted_window *sorted);
void frames_close(struct sorted_window *sorted);

/* Whether the frame needs the value of the term after the partition's. */
bool frames_read_key(const struct window *window);

/* The value of a constant that must be an integer, no less than `least`. Else it declines. */
int64_t window_count(struct store *store, const struct expr *constant, int64_t least);

/* window_sums.c: the field of a count(), sum(), total() or avg(). It may move the sheet. */
struct field window_sum(struct sorted_window *sorted, const struct sheet_call *call);

#endif
