/* A large dictionary that has gained a few values: its root, and the additions with their places.
 *
 * The cache lists the additions, which are small and hold nothing. The dictionary that joins them
 * to the root is private, so an idle root counts against the cache's limit like any other. */
#include "column/dictionary.h"

#include "column/value_sort.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct additions {
  struct cache_item item;
  struct hash key, root_key;
  struct value_set set; /* numbered in order */
  uint32_t places[];    /* how many of the root's values lie below each */
};

/* A root's values, followed by greater ones. Those are only ever appended, so each dictionary whose
 * additions are the first of them can use the array as its own: times and serial numbers cost no
 * copy. Only the thread that has taken it from the root appends. */
struct value_line {
  _Atomic int references;
  uint32_t count, capacity;
  struct byte_block {
    struct byte_block *next;
    unsigned char bytes[];
  } * blocks;
  struct value values[];
};

static void line_release(struct value_line *line) {
  if (!line || --line->references > 0)
    return;
  for (struct byte_block *block; (block = line->blocks); free(block))
    line->blocks = block->next;
  free(line);
}

void dictionary_destroy(struct cache_item *item) {
  struct dictionary *dictionary = (struct dictionary *)item;
  value_set_free(&dictionary->set);
  line_release(dictionary->line);
  cache_release(dictionary->additions);
  cache_release(dictionary->root);
  free(dictionary);
}

static void additions_destroy(struct cache_item *item) {
  value_set_free(&((struct additions *)item)->set);
  free(item);
}

static uint32_t added_count(const struct dictionary *dictionary) {
  return dictionary->additions ? dictionary->additions->set.count : 0;
}

const struct value *dictionary_additions(const struct dictionary *dictionary) {
  return dictionary->additions ? dictionary->additions->set.values : NULL;
}

bool dictionary_only_appends(const struct dictionary *dictionary) {
  return !dictionary->additions || dictionary->additions->places[0] == dictionary->root->count;
}

void dictionary_list_origins(const struct dictionary *dictionary, uint32_t *numbers) {
  uint32_t in_root = 0, root_count = dictionary_root(dictionary)->count;
  for (uint32_t i = 0; i < added_count(dictionary); i++) {
    while (in_root < dictionary->additions->places[i])
      *numbers++ = in_root++;
    *numbers++ = root_count + i;
  }
  while (in_root < root_count)
    *numbers++ = in_root++;
}

/* Takes over the reference to the additions. NULL if the root is gone, or memory runs out. */
static struct dictionary *join(struct additions *additions) {
  struct dictionary *root = cache_find(additions->root_key);
  struct dictionary *grown = root ? malloc(sizeof *grown) : NULL;
  if (!grown) {
    cache_release(root);
    cache_release(additions);
    return NULL;
  }
  *grown = (struct dictionary){.item = {.key = additions->key, .destroy = dictionary_destroy},
                               .count = root->count + additions->set.count,
                               .types = root->types,
                               .root = root,
                               .additions = additions};
  for (uint32_t i = 0; i < additions->set.count; i++)
    grown->types |= 1U << additions->set.values[i].type;
  cache_keep_private(&grown->item);
  return grown;
}

struct dictionary *dictionary_find(struct hash key) {
  struct dictionary *whole = cache_find(key);
  struct additions *additions = whole ? NULL : cache_find(cache_key(key, "additions", 0));
  return additions ? join(additions) : whole;
}

static void find_places(const struct dictionary *root, struct additions *additions) {
  uint32_t place = 1;
  for (uint32_t i = 0; i < additions->set.count; i++) {
    place += (uint32_t)values_below(root->values + place, root->count - place,
                                    &additions->set.values[i]);
    additions->places[i] = place;
  }
}

struct dictionary *dictionary_grow(const struct dictionary *known, const struct value *added,
                                   uint32_t count) {
  const struct dictionary *root = dictionary_root(known);
  uint32_t earlier = added_count(known), all = earlier + count;
  struct additions *additions = calloc(1, sizeof *additions + all * sizeof *additions->places);
  struct value *values = additions ? calloc(all, sizeof *values) : NULL;
  if (!values) {
    free(additions);
    return NULL;
  }
  if (earlier > 0)
    values_merge(known->additions->set.values, earlier, added, count, values);
  else
    memcpy(values, added, count * sizeof *values);
  if (value_set_adopt(&additions->set, values, all) != SQLITE_OK) {
    additions_destroy(&additions->item);
    return NULL;
  }
  find_places(root, additions);
  additions->root_key = root->item.key;
  additions->key =
      hash_extend(dictionary_hash(&additions->set), &root->item.key, sizeof(struct hash));
  additions->item = (struct cache_item){.key = cache_key(additions->key, "additions", 0),
                                        .bytes = sizeof *additions + all * sizeof(uint32_t) +
                                                 value_set_memory(&additions->set),
                                        .destroy = additions_destroy};
  cache_keep(&additions->item);
  return join(additions);
}

static struct value_line *line_create(size_t capacity) {
  struct value_line *line = malloc(sizeof *line + capacity * sizeof *line->values);
  if (line)
    *line = (struct value_line){.references = 1, .capacity = (uint32_t)capacity};
  return line;
}

static bool line_suits(const struct value_line *line, const struct dictionary *grown) {
  uint32_t first = grown->root->count;
  bool suits = line && grown->count <= line->capacity;
  for (uint32_t i = first; suits && i < line->count && i < grown->count; i++)
    suits = value_compare_exactly(&line->values[i], &grown->additions->set.values[i - first]) == 0;
  return suits;
}

static bool line_extend(struct value_line *line, const struct dictionary *grown) {
  const struct value *added = grown->additions->set.values;
  uint32_t first = grown->root->count;
  size_t length = 0;
  for (uint32_t i = line->count; i < grown->count; i++)
    length += value_has_bytes(&added[i - first]) ? added[i - first].length : 0;
  struct byte_block *block = line->count < grown->count ? malloc(sizeof *block + length + 1) : NULL;
  if (!block)
    return line->count >= grown->count;
  block->next = line->blocks;
  line->blocks = block;
  for (unsigned char *place = block->bytes; line->count < grown->count; line->count++) {
    struct value *value = &line->values[line->count];
    *value = added[line->count - first];
    if (value_has_bytes(value)) {
      value->bytes = memcpy(place, value->bytes, value->length);
      place += value->length;
    }
  }
  return true;
}

static struct value_line *share_line(const struct dictionary *grown) {
  struct dictionary *root = grown->root;
  struct value_line *line = atomic_exchange(&root->line, NULL);
  if (!line_suits(line, grown)) {
    line_release(line);
    if (!(line = line_create((size_t)grown->count + dictionary_most_additions(root))))
      return NULL;
    memcpy(line->values, root->values, root->count * sizeof *line->values);
    line->count = root->count;
  }
  bool is_complete = line_extend(line, grown);
  line->references += is_complete;
  line_release(atomic_exchange(&root->line, line));
  return is_complete ? line : NULL;
}

int dictionary_list(struct dictionary *dictionary) {
  if (dictionary->values)
    return SQLITE_OK;
  const struct dictionary *root = dictionary->root;
  const struct additions *additions = dictionary->additions;
  bool appends = dictionary_only_appends(dictionary);
  struct value_line *line = appends ? share_line(dictionary) : line_create(dictionary->count);
  if (!line)
    return SQLITE_NOMEM;
  if (!appends)
    values_merge(root->values, root->count, additions->set.values, additions->set.count,
                 line->values);
  dictionary->line = line;
  dictionary->values = line->values;
  return SQLITE_OK;
}

/* How many additions lie below a code of the root's or, with `own`, below one of the dictionary's.
 */
static uint32_t additions_below(const struct dictionary *dictionary, uint64_t code, bool own) {
  uint32_t low = 0;
  for (uint32_t high = added_count(dictionary); low < high;) {
    uint32_t middle = low + (high - low) / 2, place = dictionary->additions->places[middle];
    if (own ? place + middle < code : place <= code)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

uint32_t dictionary_code_from_root(const struct dictionary *dictionary, uint32_t code) {
  const struct additions *additions = dictionary->additions;
  return additions && code >= additions->places[0] ? code + additions_below(dictionary, code, false)
                                                   : code;
}

int64_t dictionary_code(const struct dictionary *dictionary, const struct value *value) {
  int64_t code = value_set_find(&dictionary_root(dictionary)->set, value);
  const struct additions *additions = dictionary->additions;
  if (code >= 0)
    return dictionary_code_from_root(dictionary, (uint32_t)code);
  int64_t number = additions ? value_set_find(&additions->set, value) : -1;
  return number < 0 ? -1 : additions->places[number] + number;
}

struct value dictionary_value(const struct dictionary *dictionary, uint64_t code) {
  if (dictionary->values)
    return dictionary->values[code];
  const struct additions *additions = dictionary->additions;
  uint32_t below = additions_below(dictionary, code, true);
  bool is_added = below < additions->set.count && additions->places[below] + below == code;
  return is_added ? additions->set.values[below] : dictionary->root->values[code - below];
}

bool dictionaries_are_kin(const struct dictionary *a, const struct dictionary *b) {
  return a && b && hash_equal(dictionary_root(a)->item.key, dictionary_root(b)->item.key);
}

bool dictionary_begins(const struct dictionary *whole, const struct dictionary *start) {
  if (!dictionaries_are_kin(whole, start) || whole->count < start->count)
    return false;
  uint32_t shared = added_count(start);
  for (uint32_t i = 0; i < shared; i++)
    if (value_compare_exactly(&whole->additions->set.values[i], &start->additions->set.values[i]))
      return false;
  return shared == added_count(whole) ||
         whole->additions->places[shared] == dictionary_root(whole)->count;
}

void dictionary_translate(const struct dictionary *from, const struct dictionary *to, int width,
                          void *codes) {
  uint32_t passed = 0, inserted = 0; /* of the additions of each */
  for (uint32_t code = 1; code < from->count; code++) {
    uint32_t in_root = code - passed;
    int64_t result;
    if (passed < added_count(from) && from->additions->places[passed] == in_root) {
      result = dictionary_code(to, &from->additions->set.values[passed++]);
    } else {
      while (inserted < added_count(to) && to->additions->places[inserted] <= in_root)
        inserted++;
      result = in_root + inserted;
    }
    code_write(codes, width, code - 1, result > 0 ? (uint64_t)result : 0);
  }
}
