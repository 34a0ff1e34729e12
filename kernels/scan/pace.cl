/* Keeps the loops of a launch from running on. No estimate bounds them: one key may have most of
 * the rows, and the chains of nested loops multiply. So a work-item counts its steps and now and
 * then looks at the header's `stopped`. That is set by the host when it abandons the query, or by a
 * work-item that has taken `most_steps`, unless that is 0. The launch's results are then void. */

#define STEPS_A_LOOK 1024

/* Whether a loop may take another step. Once false it stays so. */
INLINE int may_step(const struct query *q) {
  struct pace *pace = q->pace;
  if (++pace->steps % STEPS_A_LOOK)
    return 1;
  volatile __global uint *stopped = STOPPED(q);
  if (!PEEK(stopped)) {
    if (q->most_steps == 0 || pace->steps < q->most_steps)
      return 1;
    atomic_xchg(stopped, 1U);
  }
  pace->halted = 1;
  pace->steps--;
  return 0;
}
