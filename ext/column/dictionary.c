/* A note in the host cache leads from a list of parts to their dictionary. Settled parts are listed
 * before fresh ones, and a dictionary grows from that of the longest list's beginning that is
 * known, so after a small write only the new parts are read. A large one is not copied for that;
 * see column/dictionary_growth.c. */
#include "column/dictionary.h"

#include "column/gathering.h"
#include "column/sorted_column.h"
#include "column/source_state.h"
#include "column/value_sort.h"

#include <stdlib.h>
#include <string.h>

enum {
  MOST_VALUES = 1 << 30,
  LEAST_ROOT_VALUES = 1 << 12 /* a smaller dictionary is quick to make anew */
};

struct hash dictionary_hash(const struct value_set *set) {
  struct hash hash = hash_bytes(set->bytes, set->byte_count);
  struct value block[256];
  for (uint32_t first = 0; first < set->count; first += COUNT_OF(block)) {
    uint32_t count = 0;
    for (; count < COUNT_OF(block) && first + count < set->count; count++) {
      const struct value *value = &set->values[first + count];
      block[count] = (struct value){.type = value->type,
                                    .length = value_has_bytes(value) ? value->length : 0,
                                    .integer = value_is_number(value) ? value->integer : 0};
    }
    hash = hash_extend(hash, block, count * sizeof *block);
  }
  return hash;
}

/* Takes over the array. NULL if memory runs out. */
static struct dictionary *make_root(struct value *values, uint32_t count) {
  struct dictionary *dictionary = values ? calloc(1, sizeof *dictionary) : NULL;
  if (!dictionary) {
    free(values);
    return NULL;
  }
  if (value_set_adopt(&dictionary->set, values, count) != SQLITE_OK) {
    dictionary_destroy(&dictionary->item);
    return NULL;
  }
  dictionary->values = values;
  dictionary->count = count;
  for (uint32_t i = 1; i < count; i++)
    dictionary->types |= 1U << values[i].type;
  dictionary->item =
      (struct cache_item){.key = cache_key(dictionary_hash(&dictionary->set), "dictionary", 0),
                          .bytes = sizeof *dictionary + value_set_memory(&dictionary->set),
                          .destroy = dictionary_destroy};
  return dictionary;
}

struct dictionary *dictionary_of_sorted(struct value *values, uint32_t count) {
  struct dictionary *dictionary = make_root(values, count);
  if (dictionary)
    cache_keep_private(&dictionary->item);
  return dictionary;
}

/* Fresh parts get more room, or every write would make a new root once the settled ones fill it. */
static bool may_grow(const struct gathering *gathering, bool fresh) {
  const struct dictionary *root = gathering->known ? dictionary_root(gathering->known) : NULL;
  return root && root->count >= LEAST_ROOT_VALUES &&
         gathering->count - root->count < (int64_t)dictionary_most_additions(root) * (1 + fresh);
}

/* NULL if memory runs out. */
static struct dictionary *finish(const struct gathering *gathering, bool fresh, bool transient) {
  struct dictionary *known = gathering->known;
  uint32_t all = (uint32_t)gathering->count + 1, count = all - (known ? known->count : 0);
  struct value *values = gathering_sorted(gathering, count);
  if (values && known) {
    struct value *added = values;
    struct dictionary *grown =
        !transient && may_grow(gathering, fresh) ? dictionary_grow(known, added, count) : NULL;
    values = !grown && dictionary_list(known) == SQLITE_OK ? calloc(all, sizeof *values) : NULL;
    if (values)
      values_merge(known->values, known->count, added, count, values);
    free(added);
    if (grown)
      return grown;
  }
  struct dictionary *root = make_root(values, all);
  if (root)
    (transient ? cache_keep_private : cache_keep)(&root->item);
  return root;
}

struct request {
  struct source *source;
  int column;
  enum form form;
  int64_t most_values;
  struct piece *pieces; /* settled parts, then fresh ones */
  struct hash *keys;    /* keys[n] is that of the first n pieces */
  int settled_count;
};

static void note_dictionary(const struct request *request, int pieces,
                            const struct dictionary *dictionary) {
  if (!request->source->transient)
    cache_write_note(request->keys[pieces], &dictionary->item.key, sizeof(struct hash));
}

/* Turns the dictionary of the pieces before `first`, or NULL, into that of those before `end`. */
static int extend(const struct request *request, int first, int end, struct dictionary **dictionary,
                  struct error *error) {
  int64_t known = *dictionary ? (*dictionary)->count - 1 : 0;
  struct gathering gathering = {request->source,
                                request->column,
                                request->form,
                                request->pieces + first,
                                end - first,
                                *dictionary,
                                .most_values = request->most_values};
  int status = gathering_run(&gathering, error);
  struct dictionary *grown = NULL;
  if (status == SQLITE_OK && (gathering.count > known || !*dictionary) &&
      !(grown = finish(&gathering, first >= request->settled_count, request->source->transient)))
    status = error_no_memory(error);
  if (grown)
    gathering_keep_codes(&gathering, grown);
  gathering_free(&gathering);
  if (grown) {
    cache_release(*dictionary);
    *dictionary = grown;
  }
  if (status == SQLITE_OK && *dictionary)
    note_dictionary(request, end, *dictionary);
  return status;
}

/* The dictionary of the settled pieces, whose values seldom repeat, so that hashing would save
 * the sort nothing. */
static int sort_settled(const struct request *request, struct dictionary **dictionary,
                        struct error *error) {
  struct sorted_column sorted;
  int status = sorted_column_read(request->source, request->column, request->pieces,
                                  request->settled_count, &sorted, error);
  if (status == SQLITE_OK && !(*dictionary = make_root(sorted.values, sorted.count)))
    status = error_no_memory(error);
  sorted_column_free_bytes(&sorted);
  if (status != SQLITE_OK)
    return status;
  cache_keep(&(*dictionary)->item);
  note_dictionary(request, request->settled_count, *dictionary);
  return SQLITE_OK;
}

/* False if memory runs out. Both lists are to be freed either way. */
static bool list_pieces(struct request *request) {
  const struct source *source = request->source;
  request->pieces = calloc((size_t)source->part_count + 1, sizeof *request->pieces);
  request->keys = calloc((size_t)source->part_count + 1, sizeof *request->keys);
  if (!request->pieces || !request->keys)
    return false;
  int count = 0;
  request->keys[0] = form_key(hash_bytes("dictionary", 10), request->column, request->form);
  for (int fresh = 0; fresh < 2; fresh++) {
    request->settled_count = count;
    for (int part = 0; part < source->part_count; part++) {
      if (source->parts[part].fresh != fresh)
        continue;
      request->pieces[count] = source_whole_part(source, part);
      request->keys[count + 1] =
          hash_extend(request->keys[count], &source->parts[part].identity, sizeof(struct hash));
      count++;
    }
  }
  return true;
}

static struct dictionary *find_noted(const struct request *request, int pieces) {
  struct hash key;
  bool is_noted =
      !request->source->transient && cache_read_note(request->keys[pieces], &key, sizeof key);
  return is_noted ? dictionary_find(key) : NULL;
}

/* Returns how many pieces the longest known beginning has. */
static int find_longest(const struct request *request, struct dictionary **dictionary) {
  int done = request->source->transient ? 0 : request->source->part_count;
  while (done > 0 && !(*dictionary = find_noted(request, done)))
    done--;
  return done;
}

int64_t dictionary_unread_rows(struct source *source, int column) {
  struct request request = {source, column, .form = FORM_DICTIONARY};
  struct dictionary *known = NULL;
  int64_t rows = source->rows;
  for (int done = list_pieces(&request) ? find_longest(&request, &known) : 0; done > 0; done--)
    rows -= request.pieces[done - 1].rows;
  cache_release(known);
  free(request.pieces);
  free(request.keys);
  return rows;
}

static struct hash settled_key(const struct request *request, const struct dictionary *dictionary) {
  struct dictionary *settled = find_noted(request, request->settled_count);
  bool is_same = dictionary_begins(dictionary, settled) &&
                 width_for(settled->count - 1) == width_for(dictionary->count - 1);
  struct hash key = (is_same ? settled : dictionary)->item.key;
  cache_release(settled);
  return key;
}

static int find_or_build(const struct request *request, struct dictionary **dictionary,
                         struct error *error) {
  int count = request->source->part_count, done = find_longest(request, dictionary);
  int status = SQLITE_OK;
  if (done < request->settled_count) {
    bool sorts = done == 0 && request->form == FORM_DICTIONARY && !request->source->transient &&
                 request->source->rows <= request->most_values &&
                 column_ascends(request->source, request->column);
    status = sorts ? sort_settled(request, dictionary, error)
                   : extend(request, done, request->settled_count, dictionary, error);
    done = request->settled_count;
  }
  if (status == SQLITE_OK && (done < count || !*dictionary))
    status = extend(request, done, count, dictionary, error);
  if (status == SQLITE_OK && *dictionary && (*dictionary)->count - 1 > request->most_values)
    return gathering_too_many(request->most_values, error);
  if (status == SQLITE_OK && *dictionary && dictionary_list(*dictionary) != SQLITE_OK)
    return error_no_memory(error);
  return status;
}

int dictionary_open(struct source *source, int column, enum form form, int64_t most_values,
                    struct dictionary **dictionary, struct hash *settled, struct error *error) {
  struct request request = {source, column, form,
                            .most_values = most_values < MOST_VALUES ? most_values : MOST_VALUES};
  *dictionary = NULL;
  int status;
  if (list_pieces(&request)) {
    status = find_or_build(&request, dictionary, error);
    if (status == SQLITE_OK && *dictionary)
      *settled = settled_key(&request, *dictionary);
  } else {
    status = error_no_memory(error);
  }
  free(request.pieces);
  free(request.keys);
  if (status != SQLITE_OK) {
    cache_release(*dictionary);
    *dictionary = NULL;
  }
  return status;
}
