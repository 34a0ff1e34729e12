/* ranking_create() of sheet/order.h. */
#include "device/builtin.h"
#include "front/comparison.h"
#include "plan/scalar/domain.h"
#include "plan/scalar/evaluate.h"
#include "sheet/order.h"

/* A dictionary tells 5 from 5.0, and knows no collation. */
static struct ranking rank_values(struct site *site, const struct layout *layout,
                                  const char *collation) {
  struct site *host = store_host(site->store);
  int64_t count = (int64_t)layout->high + 1;
  const uint64_t *collated =
      collation_is_binary(collation)
          ? NULL
          : evaluate_ranks(&site->store->evaluator, layout->values, count, collation);
  struct device_buffer *own = site_array(host, count, sizeof(uint32_t));
  uint32_t *ranks = device_buffer_address(own);
  struct ranking ranking = {0};
  ranks[0] = 0;
  for (int64_t code = 1; code < count; code++) {
    ranks[code] = collated
                      ? (uint32_t)collated[code]
                      : ranks[code - 1] +
                            (value_compare(&layout->values[code - 1], &layout->values[code]) != 0);
    ranking.high = ranks[code] > ranking.high ? ranks[code] : ranking.high;
  }
  ranking.ranks = site_copy(site, host, own, count, sizeof *ranks);
  site_free(host, own);
  return ranking;
}

struct ranking ranking_create(struct site *site, struct field *field, int64_t rows,
                              const char *collation) {
  const struct layout *layout = &field->layout;
  bool is_listed = layout->kind == LAYOUT_DICTIONARY, is_binary = collation_is_binary(collation);
  if (is_listed && !is_binary)
    field_drop_unused(site, field, rows, false);
  else if (is_listed && !layout->dictionary)
    field_drop_unused(site, field, rows, true);
  field_tighten(site, field, rows);
  if (layout->high < layout->low)
    return (struct ranking){0};
  if (is_listed && (!is_binary || layout->types & 1U << SQLITE_FLOAT))
    return rank_values(site, layout, collation);
  return (struct ranking){NULL, layout->low, layout->high + (layout->kind == LAYOUT_DOUBLE)};
}
