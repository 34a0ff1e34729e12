#include "rewrite/offer.h"

#include "front/syntax.h"
#include "sheet/sheet.h"

struct offer offer_of(const struct syntax *insert, const struct sheet *sheet) {
  return (struct offer){insert, sheet, insert->target, sheet->rows,
                        .column_count = sheet->field_count};
}

const char *offer_name(const struct offer *offer, int column) {
  const struct ast *names = offer->insert->target_columns;
  return names ? names->children[column]->name : NULL;
}

bool offer_has_null(const struct offer *offer, int column) {
  return field_has_null(&offer->sheet->fields[column], offer->rows);
}

int offer_chunk(const struct offer *offer, int column, int64_t first, uint32_t rows,
                struct chunk *chunk) {
  return field_chunk(&offer->sheet->fields[column], first, rows, chunk);
}
