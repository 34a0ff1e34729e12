/* window_sum() of sheet/frames.h. */
#include "sheet/frames.h"

#include "../../kernels/sheet/window_sums.cl"

#define FIRST_COMPENSATING_VERSION 3043000

enum {
  SHORT_ROWS = 4096, /* of a partition that one work-item may take, or of a frame added afresh */
  SLOWER_ITEM = 256  /* a GPU's work-item than all the host's cores, about */
};

_Static_assert(FUNCTION_AVG - FUNCTION_COUNT == ADD_AVERAGE, "the binder numbers sums alike");

static void add_with_prefixes(const struct sorted_window *sorted, struct column column,
                              int function, struct numbers sums) {
  struct site *site = sorted->sheet->site;
  int64_t rows = sorted->sheet->rows, ranges = site_ranges(site, rows);
  struct device_buffer *counts = site_array(site, ranges, sizeof(uint64_t));
  struct device_buffer *totals = site_array(site, ranges, sizeof(uint64_t));
  RUN(site, total_ranges, rows, column, counts, totals);
  sums_before(site, counts, ranges);
  sums_before(site, totals, ranges);
  RUN(site, add_exactly, rows, FRAMES_OF_SORTED column, function, sums.words, sums.types, counts,
      totals);
  site_free(site, counts);
  site_free(site, totals);
}

static int64_t longest_partition(const struct sorted_window *sorted) {
  struct site *site = sorted->sheet->site;
  RUN(site, measure_runs, sorted->partitions.count, sorted->partitions.list, site_ask(site));
  return (int64_t)site_answers(site).words[0];
}

/* Rounding makes each partition the work of one thread, which cannot be stopped meanwhile. */
static void prepare_turns(struct sorted_window *sorted, struct field *numbers) {
  struct sheet *sheet = sorted->sheet;
  const struct frames_arguments *frames = &sorted->frames;
  int64_t longest = longest_partition(sorted);
  bool has_short_frames = frames->start_edge == EDGE_ROWS && frames->end_edge == EDGE_ROWS &&
                          frames->end_steps - frames->start_steps < SHORT_ROWS;
  bool starts_afresh = frames->exclusion != EXCLUDING_UNSAID;
  if (starts_afresh && longest > SHORT_ROWS && !has_short_frames)
    STORE_DECLINE(sheet->store, "a long frame that has EXCLUDE adds up reals");
  if (!site_is_gpu(sheet->site) ||
      (!starts_afresh && (longest <= SHORT_ROWS || longest * SLOWER_ITEM <= sheet->rows)))
    return;
  struct site *host = store_host(sheet->store);
  struct field moved = field_copy(host, sheet->site, numbers, sheet->rows);
  field_free(sheet->site, *numbers);
  *numbers = moved;
  frames_close(sorted);
  sheet_move(sheet, host);
  order_move(&sorted->order, host);
  frames_open(sorted);
}

/* Whether every sum on the way is exact, whichever way a version of SQLite keeps it. */
static bool adds_exactly(const struct layout *layout, int64_t rows, int function) {
  return layout->kind == LAYOUT_INTEGER &&
         layout_magnitude(layout) * (double)rows < (function == ADD_SUM ? 0x1p62 : 0x1p52);
}

struct field window_sum(struct sorted_window *sorted, const struct sheet_call *call) {
  struct sheet *sheet = sorted->sheet;
  int function = (int)call->function - FUNCTION_COUNT;
  struct field argument = {0};
  if (call->argument >= 0 && function == ADD_COUNT)
    argument = field_copy(sheet->site, sheet->site, &sheet->fields[call->argument], sheet->rows);
  else if (call->argument >= 0 &&
           !field_as_numbers(sheet->site, &sheet->fields[call->argument], sheet->rows, &argument))
    STORE_DECLINE(sheet->store, "a window adds up text, or reals and huge integers");
  bool is_exact = function == ADD_COUNT || adds_exactly(&argument.layout, sheet->rows, function);
  if (!is_exact)
    prepare_turns(sorted, &argument);
  struct site *site = sheet->site;
  struct numbers sums = numbers_create(site, sheet->rows);
  if (is_exact) {
    add_with_prefixes(sorted, column_of(&argument), function, sums);
  } else {
    RUN(site, add_in_turn, sheet->rows, FRAMES_OF_SORTED column_of(&argument), function, sums.words,
        sums.types, sqlite3_libversion_number() >= FIRST_COMPENSATING_VERSION, site_ask(site));
    if (site_answers(site).words[0])
      STORE_DECLINE(sheet->store, "the sum of a window is huge");
  }
  field_free(site, argument);
  return field_of_numbers(site, sums, sheet->rows);
}
