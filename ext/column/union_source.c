#include "column/union_source.h"

#include <stdlib.h>

struct union_source {
  struct source source;
  const struct union_member *members;
  int member_count;
  struct origin {
    const struct union_member *member;
    int part;
  } * origins; /* of each part */
};

static struct origin origin_of(struct source *source, int part) {
  return ((struct union_source *)source)->origins[part];
}

static bool is_constant(struct origin origin, int column) {
  return origin.member->columns[column] == UNION_CONSTANT;
}

static int summarize(struct source *source, int part, int column, struct chunk_summary *summary,
                     struct error *error) {
  if (column == COLUMN_ROWID)
    return error_set(error, SIEVE_DECLINED, "the rows of a SELECT have no rowids");
  struct origin origin = origin_of(source, part);
  source = origin.member->source;
  if (is_constant(origin, column)) {
    *summary = chunk_summary_of(&origin.member->constants[column], 1);
    return SQLITE_OK;
  }
  return source->methods->summarize(source, origin.part, origin.member->columns[column], summary,
                                    error);
}

struct repeated {
  struct fetched fetched;
  struct value value;
  uint32_t rows;
};

static int decode_repeated(struct fetched *fetched, struct chunk *chunk, struct error *error) {
  const struct repeated *repeated = (struct repeated *)fetched;
  return chunk_repeat(repeated->value, repeated->rows, chunk) == SQLITE_OK ? SQLITE_OK
                                                                           : error_no_memory(error);
}

static int fetch(struct source *source, int part, int column, struct fetched **fetched,
                 struct error *error) {
  struct origin origin = origin_of(source, part);
  source = origin.member->source;
  if (!is_constant(origin, column))
    return source->methods->fetch(source, origin.part, origin.member->columns[column], fetched,
                                  error);
  struct repeated *repeated = malloc(sizeof *repeated);
  if (!repeated)
    return error_no_memory(error);
  *repeated = (struct repeated){{decode_repeated, fetched_free_plain},
                                origin.member->constants[column],
                                source->parts[origin.part].rows};
  *fetched = &repeated->fetched;
  return SQLITE_OK;
}

static const struct chunk *held(struct source *source, int part, int column) {
  struct origin origin = origin_of(source, part);
  return is_constant(origin, column) ? NULL
                                     : source_held_chunk(origin.member->source, origin.part,
                                                         origin.member->columns[column]);
}

static int share(struct source *source, int threads, struct error *error) {
  const struct union_source *self = (struct union_source *)source;
  int status = SQLITE_OK;
  for (int i = 0; i < self->member_count && status == SQLITE_OK; i++) {
    struct source *member = self->members[i].source;
    status = member->methods->share ? member->methods->share(member, threads, error) : SQLITE_OK;
  }
  return status;
}

static bool read_shared(struct source *source, int part, int column, int thread,
                        struct chunk *chunk) {
  struct origin origin = origin_of(source, part);
  source = origin.member->source;
  return source->methods->share && !is_constant(origin, column) &&
         source->methods->read_shared(source, origin.part, origin.member->columns[column], thread,
                                      chunk);
}

static void destroy(struct source *source) {
  (void)source;
}

struct source *source_of_union(struct arena *arena, const struct union_member *members,
                               int member_count, int column_count) {
  static const struct source_methods methods = {.summarize = summarize,
                                                .fetch = fetch,
                                                .destroy = destroy,
                                                .held = held,
                                                .share = share,
                                                .read_shared = read_shared};
  struct union_source *self = ARENA_NEW(arena, struct union_source);
  struct source *source = &self->source;
  *self = (struct union_source){{.methods = &methods,
                                 .connection = members->source->connection,
                                 .references = 1,
                                 .column_count = column_count},
                                members,
                                member_count,
                                NULL};
  struct part *parts = NULL;
  for (const struct union_member *member = members; member < members + member_count; member++) {
    for (int i = 0; i < member->source->part_count; i++) {
      struct part part = member->source->parts[i];
      part.identity =
          hash_extend(part.identity, member->columns, (size_t)column_count * sizeof(int));
      for (int column = 0; column < column_count; column++)
        part.identity = hash_with_value(part.identity, &member->constants[column]);
      int count = source->part_count;
      ARENA_PUSH(arena, self->origins, count, ((struct origin){member, i}));
      ARENA_PUSH(arena, parts, source->part_count, part);
    }
    source->rows += member->source->rows;
    source->transient |= member->source->transient;
    source->slow_to_read |= member->source->slow_to_read;
  }
  source->parts = parts;
  return source;
}
