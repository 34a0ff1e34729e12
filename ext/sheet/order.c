#include "sheet/order.h"

#include "sheet/keys.h"
#include "sheet/step.h"

#include "../../kernels/sheet/order.cl"

enum {
  MOST_LANES = 4096,
  MOST_PARTITION_BITS = 28,
  ROWS_A_LANE = 8 /* with fewer, few rows would be ruled out */
};

/* A term's place in a row's key, in bits from the key's start. */
struct key_part {
  struct sort_term term;
  struct field field; /* as it was ranked, since another term may give it another layout */
  struct ranking ranking;
  int first_bit, bits;
};

struct sorting {
  struct sheet *sheet;
  struct key_part *parts;
  int part_count;
  struct keys keys;
};

/* NULL takes one more value, at one end. */
static void lay_out(struct sorting *sorting, struct sort_terms terms) {
  struct sheet *sheet = sorting->sheet;
  struct keys *keys = &sorting->keys;
  sorting->parts = arena_array(&sheet->store->arena, terms.count, sizeof *sorting->parts);
  for (; sorting->part_count < terms.count; sorting->part_count++) {
    struct sort_term term = terms.items[sorting->part_count];
    struct field *field = &sheet->fields[term.column];
    struct ranking ranking = ranking_create(sheet->site, field, sheet->rows, term.collation);
    int bits = bits_for(ranking.high - ranking.low + field->layout.nullable);
    sorting->parts[sorting->part_count] = (struct key_part){
        term, field_copy(sheet->site, sheet->site, field, sheet->rows), ranking, keys->bits, bits};
    keys->bits += bits;
  }
  keys->count = sheet->rows;
  keys->width = (keys->bits + bits_for((uint64_t)sheet->rows | 1) + 63) / 64;
  keys->words = site_array(sheet->site, keys->count, (size_t)keys->width * sizeof(uint64_t));
}

static void pack(const struct sorting *sorting, const struct key_part *part, bool is_first) {
  const struct keys *keys = &sorting->keys;
  struct ranking ranking = part->ranking;
  bool null_leads = part->field.layout.nullable && part->term.nulls_first;
  uint64_t zero = (part->term.descending ? ranking.high + 1 : 0 - ranking.low) + null_leads;
  RUN(sorting->sheet->site, pack_term, keys->count, keys->words, keys->width,
      .word = part->first_bit / 64, .spare = 64 - part->first_bit % 64 - part->bits,
      .is_first = is_first, .term = column_of(&part->field), .ranks = ranking.ranks,
      .zero = (int64_t)zero, .flip = part->term.descending ? -1 : 0,
      .null = part->term.nulls_first ? 0 : (int64_t)(ranking.high - ranking.low + 1));
}

static void pack_all(const struct sorting *sorting) {
  struct site *site = sorting->sheet->site;
  const struct keys *keys = &sorting->keys;
  if (keys->bits == 0)
    RUN(site, number_keys, keys->count, keys->words);
  for (const struct key_part *part = sorting->parts; part < sorting->parts + sorting->part_count;
       part++) {
    if (part->bits > 0)
      pack(sorting, part, part->first_bit == 0);
    site_free(site, part->ranking.ranks);
    field_free(site, part->field);
  }
}

static bool is_sorted(struct site *site, const struct keys *keys) {
  RUN(site, check_keys, keys->count, keys->words, keys->width, site_ask(site));
  return !site_answers(site).words[0];
}

static void keep_leaders(struct sorting *sorting, struct leaders leaders) {
  struct site *site = sorting->sheet->site;
  struct keys *keys = &sorting->keys;
  int bits = leaders.partition_terms < sorting->part_count
                 ? sorting->parts[leaders.partition_terms].first_bit
                 : keys->bits;
  int64_t lanes = leaders.rows, partitions = (int64_t)1 << min(bits, MOST_PARTITION_BITS);
  if (keys->bits <= 0 || bits >= min(keys->bits, MOST_PARTITION_BITS) || lanes < 1 ||
      lanes > MOST_LANES || partitions * lanes * ROWS_A_LANE > keys->count)
    return;
  int64_t mask = (int64_t)(UINT64_MAX << (64 - min(keys->bits, 64)));
  struct device_buffer *leads = words_repeat(site, 0, sizeof(uint32_t), partitions * lanes);
  struct device_buffer *flags = site_array(site, keys->count, 1), *all = keys->words;
  RUN(site, deal_rows, keys->count, all, keys->width, bits, mask, leads, lanes);
  RUN(site, join_lanes, partitions, leads, lanes);
  RUN(site, flag_leaders, keys->count, all, keys->width, bits, mask, leads, lanes, flags);
  struct selection kept =
      selection_create(site, (struct words){flags, 1, 0, 1}, keys->count, 1, 1, false);
  keys->count = kept.count;
  keys->words = site_array(site, keys->count, (size_t)keys->width * sizeof(uint64_t));
  RUN(site, gather_keys, keys->count, all, keys->words, keys->width, kept.list);
  selection_free(site, kept);
  site_free(site, flags);
  site_free(site, leads);
  site_free(site, all);
}

static struct device_buffer *depths_of_bits(const struct sorting *sorting) {
  int bits = 64 * sorting->keys.width;
  uint16_t *depths = arena_array(&sorting->sheet->store->arena, bits, sizeof *depths);
  for (int bit = 0, part = 0; bit < bits; bit++) {
    while (part < sorting->part_count &&
           bit >= sorting->parts[part].first_bit + sorting->parts[part].bits)
      part++;
    depths[bit] = (uint16_t)(part + 1);
  }
  return site_array_of(sorting->sheet->site, depths, bits, sizeof *depths);
}

struct order order_create(struct sheet *sheet, struct sort_terms terms, struct leaders leaders) {
  struct site *site = sheet->site;
  struct sorting sorting = {.sheet = sheet};
  struct keys *keys = &sorting.keys;
  lay_out(&sorting, terms);
  pack_all(&sorting);
  struct order order = {site, .unchanged = is_sorted(site, keys)};
  int64_t wanted = leaders.with_peers ? INT64_MAX : leaders.rows;
  if (!order.unchanged) {
    keep_leaders(&sorting, leaders);
    keys_sort(site, keys, wanted);
  }
  order.count = min(wanted, keys->count);
  order.rows = site_array(site, order.count, sizeof(uint32_t));
  order.depths = site_array(site, order.count, sizeof(uint16_t));
  struct device_buffer *depths = depths_of_bits(&sorting);
  RUN(site, unpack_keys, order.count, keys->words, keys->width,
      ((int64_t)1 << bits_for((uint64_t)sheet->rows | 1)) - 1, depths, order.rows, order.depths);
  site_free(site, depths);
  site_free(site, keys->words);
  return order;
}

void order_free(struct order order) {
  site_free(order.site, order.rows);
  site_free(order.site, order.depths);
}

void order_move(struct order *order, struct site *site) {
  struct order old = *order;
  order->site = site;
  order->rows = site_copy(site, old.site, old.rows, old.count, sizeof(uint32_t));
  order->depths = site_copy(site, old.site, old.depths, old.count, sizeof(uint16_t));
  order_free(old);
}

struct selection order_runs(const struct order *order, int terms) {
  return selection_create(order->site, (struct words){order->depths, sizeof(uint16_t), 0, 1},
                          order->count, 0, (uint64_t)terms, false);
}

void order_apply(struct sheet *sheet, const struct order *order) {
  if (order->unchanged)
    sheet_slice(sheet, 0, order->count);
  else
    sheet_gather(sheet, order->rows, order->count);
}
