#include "front/token.h"

#include <string.h>

static bool is_digit(char byte) {
  return byte >= '0' && byte <= '9';
}

static const char *skip_blanks(const char *at) {
  for (;;) {
    if (is_space_byte(*at)) {
      at++;
    } else if (at[0] == '-' && at[1] == '-') {
      at += strcspn(at, "\n");
    } else if (at[0] == '/' && at[1] == '*') {
      const char *close = strstr(at + 2, "*/");
      at = close ? close + 2 : at + strlen(at);
    } else if (at[0] == '\xef' && at[1] == '\xbb' && at[2] == '\xbf') { /* a byte order mark */
      at += 3;
    } else {
      return at;
    }
  }
}

static const char *skip_word(const char *at) {
  while (is_word_byte(*at))
    at++;
  return at;
}

static const char *skip_quoted(const char *at) {
  char quote = *at == '[' ? ']' : *at;
  for (at++; *at; at++)
    if (*at == quote) {
      if (quote == ']' || at[1] != quote)
        return at + 1;
      at++;
    }
  return at;
}

static const char *skip_number(const char *at) {
  if (at[0] == '0' && (at[1] | 0x20) == 'x')
    return at + 2 + strspn(at + 2, "0123456789abcdefABCDEF_");
  at += strspn(at, "0123456789_");
  if (*at == '.')
    at += 1 + strspn(at + 1, "0123456789_");
  if ((*at | 0x20) == 'e' && (at[1] == '+' || at[1] == '-') && is_digit(at[2]))
    at += 2;
  return skip_word(at);
}

/* A name may be a Tcl variable's, such as $a::b(c). */
static const char *skip_parameter(const char *at) {
  if (*at == '?')
    return at + 1 + strspn(at + 1, "0123456789");
  const char *name = at + 1;
  for (at = skip_word(name); at[0] == ':' && at[1] == ':';)
    at = skip_word(at + 2);
  if (*at != '(' || at == name)
    return at;
  at += strcspn(at, ") \t\n\v\f\r");
  return at + (*at == ')');
}

static const char *skip_symbol(const char *at) {
  static const char *const long_symbols[] = {"->>", "->", "||", "<<", ">>",
                                             "<=",  ">=", "<>", "!=", "=="};
  for (int i = 0; i < COUNT_OF(long_symbols); i++)
    if (*at == *long_symbols[i] && strncmp(at, long_symbols[i], strlen(long_symbols[i])) == 0)
      return at + strlen(long_symbols[i]);
  return at + 1;
}

struct token token_next(const char *text) {
  const char *at = skip_blanks(text);
  if (!*at)
    return (struct token){TOKEN_END, at, at};
  if (is_digit(*at) || (*at == '.' && is_digit(at[1])))
    return (struct token){TOKEN_NUMBER, at, skip_number(at)};
  if ((*at | 0x20) == 'x' && at[1] == '\'')
    return (struct token){TOKEN_BLOB, at, skip_quoted(at + 1)};
  if (is_word_byte(*at) && *at != '$')
    return (struct token){TOKEN_WORD, at, skip_word(at)};
  if (*at == '\'')
    return (struct token){TOKEN_STRING, at, skip_quoted(at)};
  if (strchr("\"`[", *at))
    return (struct token){TOKEN_QUOTED, at, skip_quoted(at)};
  if (strchr("?:@$#", *at))
    return (struct token){TOKEN_PARAMETER, at, skip_parameter(at)};
  return (struct token){TOKEN_SYMBOL, at, skip_symbol(at)};
}

static char capital(char byte) {
  return byte >= 'a' && byte <= 'z' ? (char)(byte - 'a' + 'A') : byte;
}

bool token_is(struct token token, const char *text) {
  if (token.kind != TOKEN_WORD && token.kind != TOKEN_SYMBOL)
    return false;
  for (const char *at = token.start; at < token.end; at++)
    if (capital(*at) != *text++)
      return false;
  return *text == '\0' || *text == ' ';
}

bool token_is_among(struct token token, const char *list) {
  for (; !token_is(token, list); list++)
    if (!(list = strchr(list, ' ')))
      return false;
  return true;
}

char *token_name(struct arena *arena, struct token token) {
  char *name = arena_copy(arena, token.start, (size_t)(token.end - token.start));
  if (token.kind != TOKEN_QUOTED && token.kind != TOKEN_STRING)
    return name;
  char *out = name;
  for (const char *at = token.start + 1; at < token.end - 1; at++) {
    *out++ = *at;
    if (*at == *token.start && *at != '[')
      at++;
  }
  *out = '\0';
  return name;
}
