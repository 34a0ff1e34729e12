#include "sheet/sets.h"

#include "sheet/step.h"

#include "../../kernels/sheet/sets.cl"

static void check_spellings(struct sheet *sheet, const struct order *order,
                            struct sort_terms terms) {
  struct site *site = sheet->site;
  for (const struct sort_term *term = terms.items; term < terms.items + terms.count; term++) {
    struct field *field = &sheet->fields[term->column];
    if (!term->collation && !(field->layout.types & 1U << SQLITE_FLOAT))
      continue;
    field_settle(site, field, sheet->rows, true);
    RUN(site, compare_spellings, order->count, order->rows, order->depths, terms.count,
        column_of(field), site_ask(site));
    if (site_answers(site).words[0])
      STORE_DECLINE(sheet->store, "equal rows of a compound are spelled in different ways");
  }
}

void sets_combine(struct sheet *sheet, int64_t left_rows, enum compound compound,
                  struct sort_terms terms) {
  struct site *site = sheet->site;
  struct order order = order_create(sheet, terms, ALL_ROWS);
  check_spellings(sheet, &order, terms);
  struct selection runs = order_runs(&order, terms.count);
  struct words picks = {site_array(site, runs.count, sizeof(uint32_t)), sizeof(uint32_t), 0, 1};
  RUN(site, judge_runs, runs.count, order.rows, runs.list, left_rows,
      .keeps_all = compound == COMPOUND_UNION, .keeps_shared = compound == COMPOUND_INTERSECT,
      .picks = picks.array);
  selection_free(site, runs);
  order_free(order);
  struct selection kept = selection_create(site, picks, runs.count, 0, NO_ROW - 1, true);
  site_free(site, picks.array);
  sheet_gather(sheet, kept.list, kept.count);
  selection_free(site, kept);
}

void sets_distinct(struct sheet *sheet, struct sort_terms terms) {
  struct site *site = sheet->site;
  struct order order = order_create(sheet, terms, ALL_ROWS);
  struct words flags = {site_array(site, order.count, 1), 1, 0, 1};
  RUN(site, flag_firsts, order.count, order.rows, order.depths, terms.count, flags.array);
  order_free(order);
  sheet_filter(sheet, flags, 1, 1);
  site_free(site, flags.array);
}
