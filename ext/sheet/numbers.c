/* Numbers that a step has computed get the narrowest layout that holds them. */
#include "device/builtin.h"
#include "sheet/step.h"

#include "../../kernels/sheet/numbers.cl"
#include "plan/core/term.h"

struct numbers numbers_create(struct site *site, int64_t rows) {
  return (struct numbers){site_array(site, rows, sizeof(int64_t)), site_array(site, rows, 1), 0};
}

static struct column column_of_numbers(struct numbers numbers) {
  return (struct column){numbers.words, numbers.types, sizeof(int64_t), VIEW_NUMBERS,
                         .type = numbers.type};
}

struct survey {
  unsigned types;
  int64_t low, high;     /* of the integers */
  struct interval reals; /* of all numbers */
  int scale;             /* or -1 */
  bool has_whole_real;
};

static struct survey survey_of(struct site *site, struct column column, int64_t rows) {
  RUN(site, survey_numbers, rows, column, site_ask(site));
  struct answers answers = site_answers(site);
  const uint64_t *found = answers.words;
  struct survey survey = {.low = (int64_t)(~found[SURVEY_LOW] ^ SIGN_BIT),
                          .high = (int64_t)(found[SURVEY_HIGH] ^ SIGN_BIT),
                          .reals = {INFINITY, -INFINITY, INFINITY},
                          .scale = (int)found[SURVEY_SCALE],
                          .has_whole_real = found[SURVEY_WHOLE]};
  if (found[SURVEY_REAL_HIGH]) {
    survey.types |= 1U << SQLITE_FLOAT;
    survey.reals.low = code_double(~found[SURVEY_REAL_LOW]);
    survey.reals.high = code_double(found[SURVEY_REAL_HIGH]);
    survey.reals.least =
        found[SURVEY_LEAST] ? as_double((long)(0 - found[SURVEY_LEAST])) : INFINITY;
  }
  if (found[SURVEY_INTEGERS]) {
    survey.types |= 1U << SQLITE_INTEGER;
    survey.reals =
        interval_union(survey.reals, (struct interval){(double)survey.low, (double)survey.high, 1});
  }
  survey.types |= (unsigned)found[SURVEY_NULLS] << SQLITE_NULL;
  if (survey.scale > MOST_SHEET_SCALE ||
      !(interval_magnitude(survey.reals) * decimal_power(survey.scale) < decimal_limit(1)))
    survey.scale = -1;
  return survey;
}

static void lay_out_range(struct layout *layout, int64_t low, int64_t high) {
  layout->base = (int64_t)((uint64_t)low - 1);
  layout->high = (uint64_t)high - (uint64_t)layout->base;
  layout->width = width_for(layout->high);
}

/* False if there is none. */
static bool choose_layout(const struct survey *survey, struct layout *layout) {
  struct interval reals = survey->reals;
  bool has_integers = survey->types & 1U << SQLITE_INTEGER;
  *layout = (struct layout){LAYOUT_INTEGER, .width = 1, .low = 1, .types = survey->types,
                            .nullable = survey->types & 1U << SQLITE_NULL};
  if (!(survey->types & 1U << SQLITE_FLOAT)) {
    if (has_integers)
      lay_out_range(layout, survey->low, survey->high);
    return !has_integers || layout->high > 0;
  }
  layout->whole_is_integer = has_integers && !survey->has_whole_real;
  if (survey->scale >= 0) {
    double power = decimal_power(layout->scale = survey->scale);
    layout->kind = LAYOUT_DECIMAL;
    lay_out_range(layout, scaled_digits(reals.low, power), scaled_digits(reals.high, power));
  } else {
    layout->kind = LAYOUT_DOUBLE;
    layout->width = sizeof(double);
    layout->low = real_code(reals.low == 0 ? -0.0 : reals.low);
    layout->high = real_code(reals.high == 0 ? 0.0 : reals.high);
    layout->least_magnitude = reals.least;
  }
  const int64_t limit = (int64_t)1 << 52; /* so that a double holds the sum of two */
  return !has_integers || (survey->low > -limit && survey->high < limit);
}

static struct field list_numbers(struct site *site, struct numbers numbers, int64_t rows) {
  struct site *host = store_host(site->store);
  struct field copy = {site_copy(host, site, numbers.words, rows, sizeof(int64_t)),
                       site_copy(host, site, numbers.types, rows, 1),
                       {0}};
  const int64_t *words = device_buffer_address(copy.words);
  const uint8_t *types = device_buffer_address(copy.types);
  struct value *values = list_create(site->store, rows + 1);
  for (int64_t row = 0; row < rows; row++)
    values[row + 1] = (struct value){types ? types[row] : numbers.type, .integer = words[row]};
  field_free(host, copy);
  return field_of_rows(site, values, rows);
}

struct field field_of_numbers(struct site *site, struct numbers numbers, int64_t rows) {
  struct survey survey = survey_of(site, column_of_numbers(numbers), rows);
  struct field field = {0};
  if (choose_layout(&survey, &field.layout)) {
    field.words = site_array(site, rows, (size_t)field.layout.width);
    RUN(site, encode_numbers, rows, column_of_numbers(numbers), column_of(&field));
    if ((survey.types & NUMBER_TYPES) == NUMBER_TYPES && !field.layout.whole_is_integer)
      field.types = site_share(site, numbers.types);
  } else {
    field = list_numbers(site, numbers, rows);
  }
  site_free(site, numbers.words);
  site_free(site, numbers.types);
  return field;
}

void field_to_numbers(struct site *site, const struct field *field, int64_t rows,
                      struct numbers numbers, int64_t first) {
  RUN(site, decode_numbers, rows, column_of(field), numbers.words, numbers.types, first);
}

unsigned field_number_types(struct site *site, const struct field *field, int64_t rows) {
  if (field->types || field->layout.whole_is_integer)
    return survey_of(site, column_of(field), rows).types & NUMBER_TYPES;
  struct field tight = *field;
  field_tighten(site, &tight, rows);
  return tight.layout.types & NUMBER_TYPES;
}
