/* The derived column begins with a part of one row, for NULL. So a row's place in it is its
 * input_position(), or else its code. A dictionary that has grown has its additions last, so that
 * the parts of its root still serve. */
#include "plan/scalar/derive.h"

#include "base/parallel.h"
#include "column/dictionary.h"
#include "column/source_state.h"
#include "column/visit.h"
#include "plan/core/input.h"
#include "plan/scalar/domain.h"
#include "plan/scalar/evaluate.h"
#include "table/kept_column.h"

#include <stdlib.h>

/* One core's seconds. */
static const double VALUE_SECONDS = 80e-9, BYTE_SECONDS = 0.5e-9;

/* A run that cannot afford the column gives this share of its time to some of the parts. */
static const double INSTALMENT = 0.12;

static const uint64_t GOLDEN = 0x9e3779b97f4a7c15U;

enum {
  SLICE_VALUES = 1 << 16, /* of a dictionary */
  ADDED_SLICE_VALUES = 1 << 12,
  RECENT_BITS = 12,
  PARTS_A_THREAD = 4 /* in a round, after which SQLite is asked */
};

/* What one part is made from: listed values, or else a part of the source. */
struct slice {
  struct hash key;
  const struct value *values;
  struct piece piece;
};

/* A part that is not kept yet. */
struct draft {
  int number;
  struct chunk_builder *others[RECIPE_MOST_VALUES]; /* the columns after the first, from index 1 */
  struct chunk_builder *results;                    /* with NULL for those that are undecided, */
  struct chunk_builder *questions; /* whose arguments are here, one row's after another's, */
  struct buffer question_rows;     /* and their rows here */
  uint32_t rows, question_count;
  const struct value *answers;
  bool read_clock;
};

struct job {
  struct planner *planner;
  struct recipe recipe;
  struct source *source; /* NULL for a dictionary */
  int columns[RECIPE_MOST_VALUES];
  int column_count, copied; /* the second is the one that is being read into the drafts */
  struct hash identity;
  struct slice *slices; /* these three have an item for each part */
  bool *fresh;
  struct kept_part **parts;
  int part_count;
  struct draft *drafts; /* of this round */
  int draft_count;
  int64_t questions_left;
};

/* The results for a chunk's own dictionary, with NULL for those that are undecided. */
struct coded_results {
  struct chunk_builder *values;
  bool *is_undecided;
};

static bool compute_coded(struct workspace *workspace, const struct chunk *chunk,
                          struct coded_results *coded) {
  coded->values = chunk_builder_create();
  coded->is_undecided = calloc((size_t)chunk->value_count + 1, sizeof(bool));
  bool added = coded->values && coded->is_undecided;
  for (uint32_t code = 0; code <= chunk->value_count && added; code++) {
    struct value result =
        formula_run(workspace, code < chunk->value_count ? chunk->values[code] : value_null());
    if ((coded->is_undecided[code] = is_undecided(&result)))
      result = value_null();
    added = !workspace->failed && chunk_builder_add(coded->values, &result) == SQLITE_OK;
  }
  return added;
}

static struct value coded_result(const struct coded_results *coded, const struct chunk *chunk,
                                 uint32_t row) {
  uint32_t code = chunk->nulls && chunk->nulls[row] ? chunk->value_count : chunk->codes[row];
  return coded->is_undecided[code] ? undecided() : chunk_builder_value(coded->values, code);
}

static int copy_chunk(void *context, int index, struct chunk *chunk, struct error *error) {
  const struct job *job = context;
  struct chunk_builder *copy = job->drafts[index].others[job->copied] = chunk_builder_create();
  bool added = copy;
  for (uint32_t row = 0; row < chunk->rows && added; row++) {
    struct value value = chunk_value(chunk, row);
    added = chunk_builder_add(copy, &value) == SQLITE_OK;
  }
  return added ? SQLITE_OK : error_no_memory(error);
}

static bool add_question(struct draft *draft, uint32_t row, const struct value *values, int count) {
  buffer_append(&draft->question_rows, &row, sizeof row);
  draft->question_count++;
  for (int i = 0; i < count; i++)
    if (chunk_builder_add(draft->questions, &values[i]) != SQLITE_OK)
      return false;
  return true;
}

/* Times that begin alike share a result. A cell has such a beginning, and a row that had it. */
struct recent_times {
  uint64_t mask[2];
  struct recent_time {
    uint64_t start[2];
    uint32_t row;
  } cells[1 << RECENT_BITS];
};

/* NULL if the formula reads too much of a time, or memory runs out. */
static struct recent_times *recent_times_for(const struct formula *formula) {
  bool suits =
      formula->value_count == 1 && formula->time_bytes > 0 && formula->time_bytes <= FORM_SPACE;
  struct recent_times *recent = suits ? calloc(1, sizeof *recent) : NULL;
  if (recent)
    memset(recent->mask, UINT8_MAX, (size_t)formula->time_bytes);
  return recent;
}

/* The row whose result a value shares. If it is a time, *cell then names that row. */
static uint32_t recall_time(struct recent_times *recent, const struct value *value, uint32_t row,
                            struct recent_time **cell) {
  uint64_t start[2];
  if (!form_is_time(value))
    return row;
  memcpy(start, value->bytes, sizeof start);
  uint64_t front = start[0] & recent->mask[0], back = start[1] & recent->mask[1];
  *cell = &recent->cells[(front * GOLDEN + back) * GOLDEN >> (64 - RECENT_BITS)];
  if ((*cell)->start[0] != front || (*cell)->start[1] != back)
    **cell = (struct recent_time){{front, back}, row};
  return (*cell)->row;
}

static int compute_chunk(void *context, int index, struct chunk *chunk, struct error *error) {
  struct job *job = context;
  struct draft *draft = &job->drafts[index];
  struct workspace workspace = workspace_open(job->recipe.formula);
  struct coded_results coded = {0};
  int count = job->column_count;
  draft->results = chunk_builder_create();
  draft->questions = chunk_builder_create();
  draft->rows = chunk->rows;
  bool failed =
      workspace.failed || !draft->results || !draft->questions ||
      (chunk->kind == CHUNK_CODED && count == 1 && !compute_coded(&workspace, chunk, &coded));
  struct recent_times *recent = coded.values ? NULL : recent_times_for(job->recipe.formula);
  for (uint32_t row = 0; row < chunk->rows && !failed; row++) {
    struct recent_time *cell = NULL;
    struct value first = chunk_value(chunk, row);
    uint32_t alike = recent ? recall_time(recent, &first, row, &cell) : row;
    if (alike != row) {
      failed = chunk_builder_repeat(draft->results, alike) != SQLITE_OK;
      continue;
    }
    for (int i = 1; i < count; i++)
      workspace.values[i] =
          draft->others[i] ? chunk_builder_value(draft->others[i], row) : value_null();
    struct value result =
        coded.values ? coded_result(&coded, chunk, row) : formula_run(&workspace, first);
    if (is_undecided(&result)) {
      if (cell)
        *cell = (struct recent_time){0};
      workspace.values[0] = first;
      result = value_null();
      failed = !add_question(draft, row, workspace.values, count);
    }
    failed = failed || workspace.failed || chunk_builder_add(draft->results, &result) != SQLITE_OK;
  }
  draft->read_clock = workspace.read_clock;
  workspace_close(&workspace);
  chunk_builder_free(coded.values);
  free(coded.is_undecided);
  free(recent);
  return failed || draft->question_rows.failed ? error_no_memory(error) : SQLITE_OK;
}

static int compute_listed(void *context, int64_t index, int worker, struct error *error) {
  (void)worker;
  struct job *job = context;
  const struct slice *slice = &job->slices[job->drafts[index].number];
  struct chunk chunk = {CHUNK_VALUES, slice->piece.rows, .values = (struct value *)slice->values};
  return slice->values ? compute_chunk(job, (int)index, &chunk, error) : SQLITE_OK;
}

static void compute_drafts(struct job *job) {
  struct arena *arena = job->planner->arena;
  arena_check(arena, parallel_for(job->draft_count, compute_listed, job, arena->error));
  if (!job->source)
    return;
  struct piece *pieces = arena_array(arena, (size_t)job->draft_count, sizeof *pieces);
  for (int i = 0; i < job->draft_count; i++)
    if (!job->slices[job->drafts[i].number].values)
      pieces[i] = job->slices[job->drafts[i].number].piece;
  for (job->copied = job->column_count; job->copied-- > 0;) {
    struct visitor visitor = {NEED_ROWS, job->copied > 0 ? copy_chunk : compute_chunk, job};
    arena_check(arena, source_visit(job->source, job->columns[job->copied], pieces,
                                    job->draft_count, visitor, arena->error));
  }
}

static void answer_questions(const struct job *job, struct draft *draft) {
  struct axis columns[RECIPE_MOST_VALUES];
  uint32_t rows = draft->question_count, count = (uint32_t)job->column_count;
  for (uint32_t i = 0; i < count; i++) {
    struct value *values = arena_array(job->planner->arena, rows, sizeof *values);
    for (uint32_t row = 0; row < rows; row++)
      values[row] = chunk_builder_value(draft->questions, row * count + i);
    columns[i] = (struct axis){values, rows, job->recipe.types[i]};
  }
  draft->answers = evaluate_along(job->planner, job->recipe.sql, columns, job->column_count);
}

static void ask_sqlite(struct job *job) {
  struct planner *planner = job->planner;
  struct draft *end = job->drafts + job->draft_count;
  for (const struct draft *draft = job->drafts; draft < end; draft++)
    job->questions_left -= draft->question_count;
  if (job->questions_left < 0)
    DECLINE(planner, "only SQLite can evaluate an expression for too many of its values");
  for (struct draft *draft = job->drafts; draft < end; draft++)
    if (draft->question_count > 0)
      answer_questions(job, draft);
}

static bool insert_answers(struct draft *draft) {
  struct chunk_builder *all = chunk_builder_create();
  const uint32_t *rows = (void *)draft->question_rows.bytes;
  bool added = all;
  for (uint32_t row = 0, next = 0; row < draft->rows && added; row++) {
    struct value value = next < draft->question_count && rows[next] == row
                             ? draft->answers[next++]
                             : chunk_builder_value(draft->results, row);
    added = chunk_builder_add(all, &value) == SQLITE_OK;
  }
  chunk_builder_free(draft->results);
  draft->results = all;
  return added;
}

static int keep_draft(void *context, int64_t index, int worker, struct error *error) {
  (void)worker;
  struct job *job = context;
  struct draft *draft = &job->drafts[index];
  bool is_private = draft->read_clock || (job->source && job->source->transient);
  if (draft->question_count == 0 || insert_answers(draft))
    job->parts[draft->number] =
        kept_part_create(job->slices[draft->number].key, is_private, draft->results);
  return job->parts[draft->number] ? SQLITE_OK : error_no_memory(error);
}

static void free_drafts(struct job *job) {
  while (job->draft_count > 0) {
    struct draft *draft = &job->drafts[--job->draft_count];
    chunk_builder_free(draft->results);
    chunk_builder_free(draft->questions);
    for (int i = 1; i < job->column_count; i++)
      chunk_builder_free(draft->others[i]);
    buffer_free(&draft->question_rows);
  }
}

static void release_job(void *context) {
  struct job *job = context;
  free_drafts(job);
  for (int i = 0; i < job->part_count; i++)
    cache_release(job->parts[i]);
}

static void finish_round(struct job *job) {
  struct arena *arena = job->planner->arena;
  if (connection_interrupted(job->planner->request.connection))
    arena_fail(arena, SQLITE_INTERRUPT, "interrupted");
  compute_drafts(job);
  ask_sqlite(job);
  arena_check(arena, parallel_for(job->draft_count, keep_draft, job, arena->error));
  free_drafts(job);
}

static double seconds_for_column(const struct job *job, const struct slice *slice, int column) {
  struct arena *arena = job->planner->arena;
  struct chunk_summary summary = {0};
  if (job->source && !slice->values)
    arena_check(arena, job->source->methods->summarize(job->source, slice->piece.part, column,
                                                       &summary, arena->error));
  else if (slice->values && value_has_bytes(slice->values))
    summary.byte_count = (int64_t)slice->values->length * slice->piece.rows;
  return (slice->piece.rows * VALUE_SECONDS + fmax((double)summary.byte_count, 0) * BYTE_SECONDS) /
         parallel_width();
}

static double seconds_for(const struct job *job, const struct slice *slice) {
  double seconds = 0;
  for (int i = 0; i < job->column_count; i++)
    seconds += seconds_for_column(job, slice, job->columns[i]);
  return seconds;
}

/* Makes those that are missing, as far as the seconds last. Returns how many. */
static int make_parts(struct job *job, double seconds) {
  int round = PARTS_A_THREAD * parallel_width(), made = 0;
  job->drafts = arena_array(job->planner->arena, (size_t)round, sizeof *job->drafts);
  for (int number = 0; number < job->part_count; number++) {
    if (job->parts[number] || (seconds -= seconds_for(job, &job->slices[number])) < 0)
      continue;
    job->drafts[job->draft_count++] = (struct draft){.number = number};
    made += number > 0;
    if (job->draft_count == round)
      finish_round(job);
  }
  if (job->draft_count > 0)
    finish_round(job);
  return made;
}

static struct hash passes_key(const struct source *source, int column) {
  return cache_key(source->parts[0].identity, "passes", column);
}

int derive_passes(const struct source *source, int column) {
  int passes;
  return cache_read_note(passes_key(source, column), &passes, sizeof passes) ? passes : 0;
}

static void count_pass(const struct job *job) {
  int passes = derive_passes(job->source, job->columns[0]) + 1;
  cache_write_note(passes_key(job->source, job->columns[0]), &passes, sizeof passes);
}

/* Those that are kept are held first, so that no new one pushes them out. A derived relation has
 * been paid for already. */
static void find_or_make_parts(struct job *job) {
  static const char work[] = "computing a function for every row";
  struct planner *planner = job->planner;
  double price = 0;
  for (int i = 0; i < job->part_count && !(job->source && job->source->transient); i++)
    if (!(job->parts[i] = cache_find(job->slices[i].key)))
      price += seconds_for(job, &job->slices[i]);
  double spare = planner_spare_seconds(planner, price);
  if (price > spare * (1 + INSTALMENT) && make_parts(job, spare * INSTALMENT) > 0)
    planner_give_up(planner, price, work);
  planner_pay(planner, price / (1 + INSTALMENT), work);
  if (2 * make_parts(job, INFINITY) >= job->part_count && job->source && !job->source->transient &&
      job->column_count == 1)
    count_pass(job);
}

static void add_slice(struct job *job, struct hash content, struct slice slice, bool fresh) {
  int count = job->part_count;
  slice.key = hash_extend(job->identity, &content, sizeof content);
  ARENA_PUSH(job->planner->arena, job->fresh, count, fresh);
  ARENA_PUSH(job->planner->arena, job->slices, job->part_count, slice);
}

static void slice_source(struct job *job) {
  for (int i = 0; i < job->source->part_count; i++) {
    const struct part *part = &job->source->parts[i];
    struct hash content = part->identity;
    for (int j = 0; j < job->column_count; j++)
      content = cache_key(content, "column", job->columns[j]);
    if (part->rows > 0)
      add_slice(job, content, (struct slice){.piece = source_whole_part(job->source, i)},
                part->fresh);
  }
}

/* A list that has no identity is known by its values. */
static void slice_list(struct job *job, const struct value *values, uint64_t count,
                       struct hash identity, bool are_additions) {
  uint32_t most = are_additions ? ADDED_SLICE_VALUES : SLICE_VALUES;
  for (uint64_t first = 0; first < count; first += most) {
    uint32_t rows = count - first < most ? (uint32_t)(count - first) : most;
    struct hash content = cache_key(identity, "slice", (int64_t)first);
    for (uint32_t i = 0; i < rows && hash_equal(identity, (struct hash){0}); i++)
      content = hash_with_value(content, &values[first + i]);
    add_slice(job, content, (struct slice){.values = values + first, .piece.rows = rows},
              are_additions);
  }
}

/* Returns a row's place. */
static struct node *slice_dictionary(struct job *job, const struct term *subject) {
  const struct layout *layout = subject->layout;
  const struct dictionary *whole = layout->dictionary;
  if (!whole || whole->values != layout->values) {
    slice_list(job, layout->values + 1, layout->high, layout->identity, false);
    return subject->code;
  }
  const struct dictionary *root = dictionary_root(whole);
  slice_list(job, root->values + 1, root->count - 1, root->item.key, false);
  slice_list(job, dictionary_additions(whole), whole->count - root->count, (struct hash){0}, true);
  if (dictionary_only_appends(whole))
    return subject->code;
  void *places;
  struct array *table = planner_table(job->planner, sizeof(uint32_t), whole->count, &places);
  dictionary_list_origins(whole, places);
  return node_load(job->planner->nodes, table, subject->code, layout->high);
}

static struct hash identity_of(struct recipe recipe) {
  struct hash hash = recipe.formula->setting;
  for (int i = 0; i < recipe.formula->value_count; i++)
    hash = cache_key(hash, "derived", recipe.types[i].affinity);
  return hash_extend(hash, recipe.sql, strlen(recipe.sql));
}

static struct job *start_job(struct planner *planner, struct recipe recipe) {
  static const struct value null = {.type = SQLITE_NULL};
  assert(recipe.formula->is_lasting);
  struct job *job = ARENA_NEW(planner->arena, struct job);
  *job = (struct job){planner, recipe, .column_count = recipe.formula->value_count,
                      .identity = identity_of(recipe), .questions_left = domain_limit(planner)};
  slice_list(job, &null, 1, (struct hash){0}, false);
  return job;
}

static const struct term *finish_job(struct job *job, struct node *row) {
  struct planner *planner = job->planner;
  struct arena *arena = planner->arena;
  job->parts = (struct kept_part **)arena_array(arena, (size_t)job->part_count, sizeof(void *));
  arena_defer(arena, release_job, job);
  find_or_make_parts(job);
  struct source *results = kept_column_source(arena, planner->request.connection, job->parts,
                                              job->fresh, job->part_count);
  return input_column(planner, input_at(planner, results, row), 0, FORM_NATURAL);
}

const struct term *derive_stored(struct planner *planner, struct recipe recipe, struct input *input,
                                 const int *columns) {
  struct job *job = start_job(planner, recipe);
  job->source = input->source;
  memcpy(job->columns, columns, (size_t)job->column_count * sizeof *columns);
  slice_source(job);
  return finish_job(job, input_position(planner, input));
}

const struct term *derive(struct planner *planner, struct recipe recipe,
                          const struct term *subject) {
  if (subject->kind != TERM_CODE)
    return derive_stored(planner, recipe, subject->input, &subject->column);
  struct job *job = start_job(planner, recipe);
  return finish_job(job, slice_dictionary(job, subject));
}
