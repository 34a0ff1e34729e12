/* For the checking build: verifies what the planner has proved. The first statement that breaks a
 * proof leaves its number in the header. */

INLINE int holds(const struct query *q, int condition, uint statement) {
  if (!condition)
    atomic_cmpxchg((volatile __global uint *)q->launch.header + 1, 0U, statement);
  return condition;
}

/* The bounds are scalars, so that they do not change the source. */
INLINE long in_range(const struct query *q, long value, int low, uint statement) {
  holds(q, value >= q->scalars[low] && value <= q->scalars[low + 1], statement);
  return value;
}

INLINE long in_array(const struct query *q, long index, int length, uint statement) {
  return holds(q, index >= 0 && index < q->scalars[length], statement) ? index : 0;
}
