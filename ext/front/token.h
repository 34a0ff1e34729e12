/* SQL's tokens, cut as SQLite cuts them. */
#ifndef SIEVE_FRONT_TOKEN_H
#define SIEVE_FRONT_TOKEN_H

#include "base/arena.h"

#include <stdbool.h>

enum token_kind {
  TOKEN_END,
  TOKEN_WORD,   /* a keyword or a bare name */
  TOKEN_QUOTED, /* "name", `name` or [name] */
  TOKEN_STRING,
  TOKEN_NUMBER,
  TOKEN_BLOB,
  TOKEN_PARAMETER,
  TOKEN_SYMBOL
};

struct token {
  enum token_kind kind;
  const char *start, *end;
};

/* The first token of NUL-terminated text, after white space and comments. */
struct token token_next(const char *text);

/* Whether it is this symbol, or this word, which is given in capitals. */
bool token_is(struct token token, const char *text);

/* The same for any of a list that is separated by spaces. */
bool token_is_among(struct token token, const char *list);

/* Its text, without quotes. */
char *token_name(struct arena *arena, struct token token);

static inline bool is_word_byte(unsigned char byte) {
  return (unsigned)((byte | 0x20) - 'a') < 26 || (unsigned)(byte - '0') < 10 || byte == '_' ||
         byte == '$' || byte >= 0x80;
}

static inline bool is_space_byte(unsigned char byte) {
  return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

#endif
