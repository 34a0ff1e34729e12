/* A text as a number in mixed radix. Each place has a digit for every byte that a time may have
 * there, one for the bytes below those and one for those above. After either of the two, the
 * remaining places are zero. So any values keep their order, and times differ down to the second.
 */
#include "plan/native/native.h"

static const char least[] = "0000-00-00 00:00:00", greatest[] = "9999-99-99T99:99:99";

enum {
  PLACES = sizeof least - 1,
  PLACES_TO_THE_MINUTE = 16
};

static const int64_t ALL_RANKS = INT64_MAX;

bool time_rank_suits(const struct value *value) {
  bool fits = value->type == SQLITE_TEXT && value->length >= PLACES_TO_THE_MINUTE;
  for (int place = 0; place < PLACES_TO_THE_MINUTE && fits; place++)
    fits = value->bytes[place] >= least[place] && value->bytes[place] <= greatest[place];
  return fits;
}

static struct value time_rank(const struct native_call *call) {
  const struct value *value = call->in;
  if (value->type != SQLITE_TEXT)
    return value_integer(value->type == SQLITE_BLOB ? ALL_RANKS : 0);
  int64_t rank = 0, weight = ALL_RANKS;
#pragma GCC unroll 19
  for (uint32_t place = 0; place < PLACES; place++) {
    int above = greatest[place] - least[place] + 2;
    weight /= above + 1;
    if (place == value->length || value->bytes[place] < least[place])
      break;
    if (value->bytes[place] > greatest[place])
      return value_integer(rank + above * weight);
    rank += (value->bytes[place] - least[place] + 1) * weight;
  }
  return value_integer(rank);
}

const struct native native_time_rank = {"TIME RANK", 1, 1, time_rank, NULL, TAKES_VALUES};
