/* The syntax tree of one statement. Each of its phrases knows its stretch of the text and holds its
 * children in the text's order, so the statement can be written again with some phrases replaced.
 *
 * The parser is given only text that SQLite has accepted. It rejects less than SQLite does, and
 * what it cannot read it declines. */
#ifndef SIEVE_FRONT_SYNTAX_H
#define SIEVE_FRONT_SYNTAX_H

#include "front/query.h"

/* A statement beyond one of these limits is SQLite's. */
enum {
  SQL_BYTES_LIMIT = 1 << 20,
  DEPTH_LIMIT = 400, /* of phrases, with views and CTEs expanded; it bounds the use of the stack */
  SIZE_LIMIT = 100000, /* of phrases */
  PARAMETER_LIMIT = 32766,
  JOIN_LIMIT = 64
};

/* Children are listed after the colon, and those in brackets may be missing. */
enum phrase_kind {
  PHRASE_STATEMENT, /* : [WITH] SELECT, then the parameters of an upsert or of RETURNING */
  PHRASE_WITH,      /* : CTEs */
  PHRASE_CTE,       /* `name`: [NAMES] SELECT */
  PHRASE_SELECT,    /* : [WITH] COREs [ORDER] [LIMIT] */
  PHRASE_CORE,    /* : RESULTS [FROM] [WHERE] [GROUP] [HAVING] [WINDOWS]; VALUES has only RESULTS */
  PHRASE_RESULTS, /* : RESULTs and STARs */
  PHRASE_RESULT,  /* `alias`: an expression */
  PHRASE_STAR,    /* `qualifier` */
  PHRASE_FROM,    /* : TABLEs */
  PHRASE_TABLE,   /* `schema`, `name`, `alias`: [ARGUMENTS, SELECT or FROM] [ON or NAMES] */
  PHRASE_NAMES,   /* : NAMEs, which are not expressions */
  PHRASE_ARGUMENTS, /* this one and the next five hold expressions */
  PHRASE_ON,
  PHRASE_WHERE,
  PHRASE_GROUP,
  PHRASE_HAVING,
  PHRASE_LIMIT,   /* in the text's order: see `reversed` */
  PHRASE_WINDOWS, /* : WINDOWs */
  PHRASE_WINDOW,  /* : expressions, [ORDER], parameters */
  PHRASE_ORDER,   /* : TERMs */
  PHRASE_TERM,    /* : an expression */

  /* Expressions. */
  PHRASE_OPERATION, /* `operation`: its operands; a subquery is a SELECT */
  PHRASE_CASE_OF,   /* CASE x WHEN: as for EXPR_CASE, after x */
  PHRASE_CALL,      /* `name`: ARGUMENTS [ORDER] [WHERE] [WINDOW] */
  PHRASE_INFIX,     /* `name`, for LIKE and its kin: the operands */
  PHRASE_ROW,       /* : expressions */
  PHRASE_GROUPING,  /* parentheses: an expression */
  PHRASE_NAME,   /* `schema`, `qualifier`, `name`; the resolver makes it one of the next two, or a
                  * literal */
  PHRASE_COLUMN, /* column `index` of `item` */
  PHRASE_OUTPUT  /* result `index` of `core`, named by its alias or its number */
};

/* Of operators, from the loosest. */
enum precedence {
  PRECEDENCE_OR,
  PRECEDENCE_AND,
  PRECEDENCE_NOT,
  PRECEDENCE_EQUALITY,
  PRECEDENCE_ORDER,
  PRECEDENCE_BITS,
  PRECEDENCE_SUM,
  PRECEDENCE_PRODUCT,
  PRECEDENCE_CONCATENATE,
  PRECEDENCE_COLLATE,
  PRECEDENCE_UNARY
};

enum join {
  JOIN_INNER,
  JOIN_CROSS,
  JOIN_LEFT,
  JOIN_RIGHT_OR_FULL
};

/* What an expression has in it. Only HOLDS_VOLATILE looks into subqueries. */
enum {
  HOLDS_COLUMN = 1,
  HOLDS_AGGREGATE = 2,
  HOLDS_WINDOW = 4,
  HOLDS_SUBQUERY = 8,
  HOLDS_ROW = 16,
  HOLDS_VOLATILE = 32 /* a function that is not deterministic */
};

struct phrase {
  enum phrase_kind kind;
  enum expr_kind operation;
  const char *start, *end;
  struct phrase **children;
  int count;
  int height;

  const char *schema, *qualifier, *alias;
  const char *name;     /* also a literal's text, a collation, or the type of a CAST */
  const char *name_end; /* where a TABLE's name ends, or the text that names a RESULT */
  int index;            /* also a parameter's number */
  const char *indexing; /* a TABLE's INDEXED BY or NOT INDEXED, as SQL */
  enum join join;
  bool natural;
  bool negated;      /* NOT IN, IS NOT and so on */
  bool distinct;     /* of a CORE or a CALL */
  bool quoted;       /* a NAME that is in quotes */
  bool values;       /* a CORE that is VALUES */
  bool implied;      /* the SELECT and CORE of "x IN table" */
  bool tested;       /* the SELECT of EXISTS */
  bool materialized; /* a CTE that asks for it */
  bool reversed;     /* LIMIT offset, count */
  bool descending, nulls_first;

  /* From the resolver; see front/resolve.h. */
  unsigned holds;
  struct column_type type; /* of an expression; the collation is as in struct expr */
  bool explicit_collation;
  bool truth;  /* TRUE or FALSE, or an alias of one */
  bool unsure; /* SQLite's versions differ on the type, or it cannot be found out */
  const struct function *function;
  struct item *item;
  struct core *core;
  struct select *select;

  /* What to write in the phrase's place: always, or if that core is compiled. */
  const char *replacement;
  const char *addition; /* what to write after it, if that core is compiled */
  const struct core *replaced_in;
};

struct syntax {
  struct phrase *root;
  const char *target; /* the table that an INSERT writes */
  bool creates;       /* it is CREATE TABLE ... AS */
  /* The name of each parameter, from number 1 at index 0: NULL for "?" and for unused numbers. */
  const char **parameters;
  int parameter_count;
};

/* Parses a SELECT, or the SELECT of an INSERT, CREATE TABLE or CREATE VIEW. The tree points into
 * the text. A view's target is its own name, and its list of columns a first child, NAMES. */
struct syntax *syntax_parse(struct arena *arena, const char *sql);

/* The first child of this kind. NULL if there is none, or no phrase. */
struct phrase *phrase_child(const struct phrase *phrase, enum phrase_kind kind);

static inline bool phrase_is(const struct phrase *phrase, enum expr_kind operation) {
  return phrase->kind == PHRASE_OPERATION && phrase->operation == operation;
}

/* The expression inside any parentheses, and inside any COLLATE too. */
struct phrase *phrase_ungrouped(struct phrase *phrase);
struct phrase *phrase_uncollated(struct phrase *phrase);

#endif
