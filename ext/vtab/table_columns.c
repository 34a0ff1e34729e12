#include "vtab/table_columns.h"

#include <string.h>

struct reader {
  struct arena *arena;
  const char *definition;
  const char *start, *end; /* of the current token, which is empty after the last */
};

static const char *skip_space(const char *text) {
  for (;;) {
    text += strspn(text, " \t\n\f\r");
    if (text[0] == '-' && text[1] == '-') {
      text += strcspn(text, "\n");
    } else if (text[0] == '/' && text[1] == '*') {
      const char *close = strstr(text + 2, "*/");
      text = close ? close + 2 : text + strlen(text);
    } else {
      return text;
    }
  }
}

static char closing_quote(char opening) {
  if (opening == '[')
    return ']';
  return opening == '"' || opening == '\'' || opening == '`' ? opening : '\0';
}

static bool is_word_byte(char byte) {
  return byte & 0x80 || byte == '_' || byte == '$' || (byte >= '0' && byte <= '9') ||
         ((byte | 32) >= 'a' && (byte | 32) <= 'z');
}

static void advance(struct reader *reader) {
  const char *end = reader->start = skip_space(reader->end);
  char quote = closing_quote(*end);
  if (quote) {
    do {
      const char *close = strchr(end + 1, quote);
      end = close ? close + 1 : end + strlen(end);
    } while (*end == quote && quote != ']');
  } else if (is_word_byte(*end)) {
    while (is_word_byte(*end))
      end++;
  } else if (*end) {
    end++;
  }
  reader->end = end;
}

static bool at_word(const struct reader *reader, const char *word) {
  size_t length = strlen(word);
  return (size_t)(reader->end - reader->start) == length &&
         sqlite3_strnicmp(reader->start, word, (int)length) == 0;
}

static bool take_word(struct reader *reader, const char *word) {
  bool found = at_word(reader, word);
  if (found)
    advance(reader);
  return found;
}

static bool at_any(const struct reader *reader, const char *const *words) {
  while (*words && !at_word(reader, *words))
    words++;
  return *words;
}

static const char *take_name(struct reader *reader) {
  char *name = arena_copy(reader->arena, reader->start, (size_t)(reader->end - reader->start));
  char quote = closing_quote(*name), *out = name;
  advance(reader);
  if (!quote)
    return name;
  for (const char *in = name + 1; *in && (*in != quote || *++in == quote); in++)
    *out++ = *in;
  *out = '\0';
  return name;
}

static _Noreturn void refuse(const struct reader *reader, const char *clause) {
  arena_fail(reader->arena, SQLITE_ERROR,
             "a sieve table cannot have %s, in \"%s\": a column takes a type, NOT NULL and COLLATE "
             "only; for more, use an ordinary table with a sieve_index",
             clause, reader->definition);
}

static _Noreturn void refuse_constraint(const struct reader *reader) {
  static const char *const clauses[][2] = {
      {"PRIMARY", "a PRIMARY KEY"},    {"UNIQUE", "a UNIQUE constraint"},
      {"CHECK", "a CHECK constraint"}, {"DEFAULT", "a DEFAULT"},
      {"REFERENCES", "a foreign key"}, {"FOREIGN", "a foreign key"},
      {"AS", "a generated column"},    {"GENERATED", "a generated column"},
      {"ON", "an ON CONFLICT clause"}, {"CONSTRAINT", "a table constraint"}};
  for (int i = 0; i < COUNT_OF(clauses); i++)
    if (at_word(reader, clauses[i][0]))
      refuse(reader, clauses[i][1]);
  refuse(reader, arena_printf(reader->arena, "\"%s\"", reader->start));
}

static const char *take_type(struct reader *reader) {
  static const char *const constraints[] = {"CONSTRAINT", "PRIMARY", "NOT",        "NULL",
                                            "UNIQUE",     "CHECK",   "DEFAULT",    "COLLATE",
                                            "REFERENCES", "AS",      "DEFERRABLE", NULL};
  const char *start = reader->start, *end = start;
  for (; *reader->start && !at_any(reader, constraints); advance(reader))
    end = reader->end;
  const char *type = arena_copy(reader->arena, start, (size_t)(end - start));
  if (sqlite3_strlike("%hidden%", type, 0) == 0)
    refuse(reader, "a HIDDEN column");
  return type;
}

static void take_constraint(struct reader *reader, struct column_type *type, bool *not_null) {
  struct reader before = *reader;
  if (take_word(reader, "CONSTRAINT")) {
    advance(reader);
  } else if (take_word(reader, "COLLATE")) {
    const char *name = take_name(reader);
    type->collation = sqlite3_stricmp(name, "BINARY") == 0 ? NULL : name;
  } else {
    bool negated = take_word(reader, "NOT");
    if (!negated)
      take_word(reader, "DEFAULT");
    if (!take_word(reader, "NULL"))
      refuse_constraint(&before);
    *not_null |= negated;
  }
}

void column_definition_read(struct arena *arena, const char *definition, struct column_type *type,
                            bool *not_null) {
  static const char *const table_constraints[] = {"CONSTRAINT", "PRIMARY", "UNIQUE",
                                                  "CHECK",      "FOREIGN", NULL};
  struct reader reader = {.arena = arena, .definition = definition, .end = definition};
  advance(&reader);
  if (at_any(&reader, table_constraints))
    refuse_constraint(&reader);
  *type = (struct column_type){.name = take_name(&reader)};
  type->declared = take_type(&reader);
  type->affinity = affinity_of_type(type->declared);
  *not_null = false;
  while (*reader.start)
    take_constraint(&reader, type, not_null);
}
