#include "stats/binning.h"

#include "io/json_text.h"
#include "stats/kernel_library.h"

int binning_make(const double arguments[3], struct binning *binning, struct error *error) {
  double low = arguments[0], high = arguments[1], bins = arguments[2];
  if (!(bins >= 1 && bins <= BINS_LIMIT) || bins != floor(bins))
    return error_set(error, SQLITE_ERROR, "sieve_histogram: bins must be an integer from 1 to %d",
                     BINS_LIMIT);
  if (!(low < high) || !isfinite((high - low) * bins))
    return error_set(error, SQLITE_ERROR,
                     "sieve_histogram: low and high must be finite numbers, with low below high");
  *binning = (struct binning){low, high, (int)bins};
  return SQLITE_OK;
}

int binning_slot(const struct binning *binning, double x) {
  return statistic_slot(x, binning->low, binning->high, binning->bins);
}

static void write_member(struct buffer *json, const char *start, struct value value) {
  buffer_append_text(json, start);
  json_append_value(json, (struct meaning){.kind = MEANING_PLAIN}, value);
}

/* Whole edges are written as integers, which read better as labels. */
static struct value edge_value(const struct binning *binning, int edge) {
  return edge < 0 || edge > binning->bins
             ? value_null()
             : value_number(statistic_edge(binning->low, binning->high, binning->bins, edge), true);
}

void binning_write(const struct binning *binning, const uint64_t *counts, struct buffer *json) {
  bool first = true;
  buffer_append_byte(json, '[');
  for (int slot = 0; slot < binning_slot_count(binning); slot++) {
    if (counts[slot] == 0)
      continue;
    write_member(json, first ? "{\"low\":" : ",{\"low\":", edge_value(binning, slot - 1));
    write_member(json, ",\"high\":", edge_value(binning, slot));
    write_member(json, ",\"count\":", value_integer((int64_t)counts[slot]));
    buffer_append_byte(json, '}');
    first = false;
  }
  buffer_append_byte(json, ']');
}
