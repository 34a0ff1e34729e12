#include "column/gathering.h"

#include "base/parallel.h"
#include "column/distinct.h"
#include "column/value_sort.h"
#include "column/visit.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
  LEAST_SHARDED_ROWS = 1 << 17,
  CACHED_COLUMNS = 4 /* whose codes the host cache must have room for */
};

int gathering_too_many(int64_t most_values, struct error *error) {
  return error_set(error, SIEVE_DECLINED, "a column has more than %" PRId64 " distinct values",
                   most_values);
}

/* A chunk's values, and those of them that may be new. */
struct candidates {
  const struct chunk *chunk;
  struct distinct distinct; /* unless the chunk lists its rows' values, which seldom repeat */
  uint32_t count;
  uint32_t *tickets; /* of each: its number in its shard plus one, above the shard's; 0 for NULL */
  struct candidate {
    struct value value;
    uint32_t number, hash;
  } * items; /* shard by shard, and then room for as many again */
  uint32_t ends[GATHERING_SHARDS + 1];
};

static uint32_t shard_of(const struct gathering *gathering, const struct candidate *item) {
  return item->hash >> (32 - GATHERING_SHARD_BITS) & gathering->shard_mask;
}

static int list_candidates(const struct gathering *gathering, struct candidates *list) {
  bool listed = list->chunk->kind == CHUNK_VALUES;
  if (!listed && distinct_find(list->chunk, &list->distinct) != SQLITE_OK)
    return SQLITE_NOMEM;
  list->count = listed ? list->chunk->rows : list->distinct.count;
  list->tickets = calloc((size_t)list->count + 1, sizeof *list->tickets);
  list->items = malloc((2 * (size_t)list->count + 1) * sizeof *list->items);
  if (!list->tickets || !list->items)
    return SQLITE_NOMEM;
  struct candidate *first = list->items + list->count, *end = first;
  for (uint32_t i = 0; i < list->count; i++) {
    if (!listed && !list->distinct.used[i])
      continue;
    unsigned char space[FORM_SPACE];
    end->value = listed ? chunk_value(list->chunk, i) : distinct_value(&list->distinct, i);
    struct value value = form_apply(gathering->form, end->value, space);
    if (value.type == SQLITE_NULL ||
        (gathering->known && dictionary_code(gathering->known, &value) >= 0))
      continue;
    end->number = i;
    end->hash = value_set_hash(&value);
    list->ends[shard_of(gathering, end++) + 1]++;
  }
  for (int shard = 1; shard < GATHERING_SHARDS; shard++)
    list->ends[shard] += list->ends[shard - 1];
  for (const struct candidate *item = first; item < end; item++)
    list->items[list->ends[shard_of(gathering, item)]++] = *item;
  return SQLITE_OK;
}

static int add_to_shard(struct gathering *gathering, const struct candidates *list,
                        uint32_t number) {
  struct shard *shard = &gathering->shards[number];
  const struct candidate *items = list->items + (number > 0 ? list->ends[number - 1] : 0);
  const struct candidate *end = list->items + list->ends[number];
  int status = SQLITE_OK;
  pthread_mutex_lock(&shard->mutex);
  uint32_t before = shard->added.count;
  for (uint32_t count; items < end && status == SQLITE_OK; items += count) {
    unsigned char spaces[VALUE_SET_BLOCK][FORM_SPACE];
    struct value values[VALUE_SET_BLOCK];
    uint32_t hashes[VALUE_SET_BLOCK], numbers[VALUE_SET_BLOCK];
    for (count = 0; items + count < end && count < VALUE_SET_BLOCK; count++) {
      values[count] = form_apply(gathering->form, items[count].value, spaces[count]);
      hashes[count] = items[count].hash;
    }
    status = value_set_add_block(&shard->added, values, hashes, count, numbers);
    for (uint32_t i = 0; i < count && status == SQLITE_OK; i++)
      list->tickets[items[i].number] = (numbers[i] + 1) << GATHERING_SHARD_BITS | number;
  }
  gathering->count += shard->added.count - before;
  pthread_mutex_unlock(&shard->mutex);
  return status;
}

static void destroy_codes(struct cache_item *item) {
  free(item);
}

/* NULL if memory runs out, which only costs time. */
static struct part_codes *tickets_of(const struct candidates *list) {
  size_t bytes = sizeof(struct part_codes) + list->chunk->rows * sizeof(uint32_t);
  struct part_codes *part = malloc(bytes);
  if (!part)
    return NULL;
  part->item = (struct cache_item){.bytes = bytes, .destroy = destroy_codes};
  for (uint32_t row = 0; row < list->chunk->rows; row++)
    part->codes[row] = list->tickets[list->distinct.used ? list->distinct.numbers[row] : row];
  return part;
}

static int gather(void *context, int index, struct chunk *chunk, struct error *error) {
  struct gathering *gathering = context;
  struct candidates list = {.chunk = chunk};
  int status = list_candidates(gathering, &list);
  for (uint32_t i = 0; i <= gathering->shard_mask && status == SQLITE_OK; i++)
    status = add_to_shard(gathering, &list, (i + 5U * (uint32_t)index) & gathering->shard_mask);
  if (status == SQLITE_OK && gathering->codes && chunk->rows == gathering->pieces[index].rows &&
      !chunk_has_few_values(list.count, chunk->rows))
    gathering->codes[index] = tickets_of(&list);
  distinct_free(&list.distinct);
  free(list.items);
  free(list.tickets);
  if (status != SQLITE_OK)
    return error_no_memory(error);
  return gathering->count > gathering->most_values
             ? gathering_too_many(gathering->most_values, error)
             : SQLITE_OK;
}

int gathering_run(struct gathering *gathering, struct error *error) {
  struct source *source = gathering->source;
  gathering->count = gathering->known ? gathering->known->count - 1 : 0;
  gathering->shard_mask = source->rows < LEAST_SHARDED_ROWS ? 0 : GATHERING_SHARDS - 1;
  for (int i = 0; i < GATHERING_SHARDS; i++)
    gathering->shards[i].mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  if (!gathering->known && gathering->form != FORM_HOUR && !source->transient &&
      !source->methods->fetch_values &&
      source->rows * (int64_t)sizeof(uint32_t) <= cache_limit(-1) / CACHED_COLUMNS)
    gathering->codes =
        (struct part_codes **)calloc((size_t)gathering->piece_count + 1, sizeof(void *));
  return source_visit(source, gathering->column, gathering->pieces, gathering->piece_count,
                      (struct visitor){NEED_VALUES, gather, gathering}, error);
}

struct value *gathering_sorted(const struct gathering *gathering, uint32_t count) {
  struct value *added = calloc(count, sizeof *added);
  if (!added)
    return NULL;
  size_t next = !gathering->known;
  added[0] = value_null();
  for (int shard = 0; shard < GATHERING_SHARDS; shard++)
    for (uint32_t i = 0; i < gathering->shards[shard].added.count; i++)
      added[next++] = gathering->shards[shard].added.values[i];
  if (values_sort(added, count) == SQLITE_OK)
    return added;
  free(added);
  return NULL;
}

static struct hash codes_key(const struct source *source, int part, int column,
                             const struct dictionary *root) {
  struct hash key = cache_key(source->parts[part].identity, "part codes", column);
  return hash_extend(key, &root->item.key, sizeof root->item.key);
}

struct exchange {
  struct gathering *gathering;
  const struct dictionary *root;
  uint32_t *codes[GATHERING_SHARDS]; /* by a ticket's upper part */
};

static int look_up_shard(void *context, int64_t shard, int worker, struct error *error) {
  (void)worker;
  struct exchange *exchange = context;
  const struct value_set *added = &exchange->gathering->shards[shard].added;
  uint32_t *codes = exchange->codes[shard] = calloc((size_t)added->count + 1, sizeof *codes);
  if (!codes)
    return error_no_memory(error);
  value_set_find_all(&exchange->root->set, added->values, added->count, codes + 1);
  return SQLITE_OK;
}

static int exchange_tickets(void *context, int64_t index, int worker, struct error *error) {
  (void)worker, (void)error;
  const struct exchange *exchange = context;
  struct gathering *gathering = exchange->gathering;
  struct part_codes *part = gathering->codes[index];
  if (!part)
    return SQLITE_OK;
  for (uint32_t *code = part->codes; code < part->codes + gathering->pieces[index].rows; code++)
    *code = exchange->codes[*code % GATHERING_SHARDS][*code / GATHERING_SHARDS];
  part->item.key = codes_key(gathering->source, gathering->pieces[index].part, gathering->column,
                             exchange->root);
  gathering->codes[index] = NULL;
  cache_keep(&part->item);
  cache_release(part);
  return SQLITE_OK;
}

void gathering_keep_codes(struct gathering *gathering, const struct dictionary *root) {
  int first = 0;
  while (gathering->codes && first < gathering->piece_count && !gathering->codes[first])
    first++;
  if (!gathering->codes || first == gathering->piece_count)
    return;
  struct exchange exchange = {gathering, root, {NULL}};
  struct error ignored; /* the parts are then read again */
  if (parallel_for(gathering->shard_mask + 1, look_up_shard, &exchange, &ignored) == SQLITE_OK)
    (void)!parallel_for(gathering->piece_count, exchange_tickets, &exchange, &ignored);
  for (int i = 0; i < GATHERING_SHARDS; i++)
    free(exchange.codes[i]);
}

void gathering_free(struct gathering *gathering) {
  for (int i = 0; i < GATHERING_SHARDS; i++)
    value_set_free(&gathering->shards[i].added);
  for (int i = 0; gathering->codes && i < gathering->piece_count; i++)
    free(gathering->codes[i]);
  free((void *)gathering->codes);
}

struct part_codes *part_codes_find(const struct source *source, int part, int column,
                                   const struct dictionary *dictionary) {
  return source->transient
             ? NULL
             : cache_find(codes_key(source, part, column, dictionary_root(dictionary)));
}
