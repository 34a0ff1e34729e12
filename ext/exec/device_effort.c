#include "exec/device_effort.h"

#include "exec/resident.h"
#include "plan/scalar/partwise.h"

#include <math.h>

/* Seconds, in round figures. */
static const double LOADED_VALUE = 1e-9;
static const double SLOWLY_LOADED_VALUE = 4e-9;
static const double GPU_BLOCK = 50e-6; /* on top of BLOCK_SECONDS */
static const double CPU_VALUE = 1e-9;  /* on one core */
static const double GPU_VALUE = 0.005e-9;
static const double CROSSING_ROW = 200e-9; /* from SQLite or to it */
static const double SHEET_ROW = 20e-9;     /* from a block to the next step */
static const double BAND_ROW = 40e-9;
static const double PAIR_VALUES = 2; /* what a pair of rows in a join without keys is worth */

static bool uses(const struct effort_input *input, int column) {
  return input->source && (!input->relation->used || input->relation->used[column]);
}

double seconds_to_scan(double values, const struct device_traits *device) {
  return device->is_gpu ? GPU_BLOCK + values * GPU_VALUE
                        : values * CPU_VALUE / fmax(device->compute_units, 1);
}

double seconds_for_bands(const struct effort *effort) {
  return effort->band_rows * BAND_ROW;
}

double seconds_warm(const struct effort *effort, const struct device_traits *device) {
  double values = effort->device_pairs * PAIR_VALUES;
  double crossing = effort->likely_rows_out * (effort->is_whole ? SHEET_ROW : CROSSING_ROW);
  for (const struct effort_input *input = effort->inputs;
       input < effort->inputs + effort->input_count; input++) {
    if (!input->source)
      crossing += input->rows * (input->relation->derivation ? SHEET_ROW : CROSSING_ROW);
    for (int column = 0; column < input->relation->column_count; column++)
      values += uses(input, column) ? fmax(input->rows - input->skipped, 0) : 0;
  }
  return BLOCK_SECONDS + crossing + seconds_for_bands(effort) + seconds_to_scan(values, device);
}

static double seconds_to_load(const struct effort_input *input, int column, bool builtin) {
  struct amounts kept = resident_amounts(input->source, column, builtin);
  int64_t rows = kept.device.rows > kept.host.rows ? kept.device.rows : kept.host.rows;
  return fmax(input->rows - fmax((double)rows, input->skipped), 0) *
         (input->source->slow_to_read ? SLOWLY_LOADED_VALUE : LOADED_VALUE);
}

void add_loading(struct loading *loading, const struct effort_input *input, int column) {
  loading->builtin += seconds_to_load(input, column, true);
  loading->device += seconds_to_load(input, column, false);
}

struct loading loading_of(const struct effort *effort) {
  struct loading loading = {0};
  for (const struct effort_input *input = effort->inputs;
       input < effort->inputs + effort->input_count; input++)
    for (int column = 0; column < input->relation->column_count; column++)
      if (uses(input, column))
        add_loading(&loading, input, input->relation->table_columns[column]);
  return loading;
}

double seconds_for_dictionaries(const struct block *block, const struct effort *effort) {
  double seconds = 0;
  for (const struct effort_input *input = effort->inputs;
       input < effort->inputs + effort->input_count; input++)
    for (int column = 0; column < input->relation->column_count; column++)
      if (uses(input, column))
        seconds += partwise_seconds_for_dictionary(block, input->relation, column, input->source);
  return seconds;
}

double seconds_to_catch_up(const struct effort *effort) {
  double seconds = 0;
  for (int i = 0; i < effort->input_count && !effort->is_lookup; i++) {
    struct source_table *table = effort->inputs[i].relation->table;
    seconds += table && table->seconds_to_open ? table->seconds_to_open(table) : 0;
  }
  return seconds;
}
