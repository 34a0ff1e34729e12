/* The syntax tree of one statement. Each of its AST nodes knows its stretch of the text and holds
 * its children in the text's order, so the statement can be written again with some AST nodes
 * replaced.
 *
 * The parser is given only text that SQLite has accepted. It rejects less than SQLite does, and
 * what it cannot read it declines. */
#ifndef SIEVE_FRONT_SYNTAX_H
#define SIEVE_FRONT_SYNTAX_H

#include "front/query.h"

/* A statement beyond one of these limits is SQLite's. */
enum {
  SQL_BYTES_LIMIT = 1 << 20,
  DEPTH_LIMIT =
      400, /* of AST nodes, with views and CTEs expanded; it bounds the use of the stack */
  SIZE_LIMIT = 100000, /* of AST nodes */
  PARAMETER_LIMIT = 32766,
  JOIN_LIMIT = 64
};

/* Children are listed after the colon, and those in brackets may be missing. */
enum ast_kind {
  AST_STATEMENT, /* : [WITH] SELECT, then the parameters of an upsert or of RETURNING */
  AST_WITH,      /* : CTEs */
  AST_CTE,       /* `name`: [NAMES] SELECT */
  AST_SELECT,    /* : [WITH] COREs [ORDER] [LIMIT] */
  AST_CORE,      /* : RESULTS [FROM] [WHERE] [GROUP] [HAVING] [WINDOWS]; VALUES has only RESULTS */
  AST_RESULTS,   /* : RESULTs and STARs */
  AST_RESULT,    /* `alias`: an expression */
  AST_STAR,      /* `qualifier` */
  AST_FROM,      /* : TABLEs */
  AST_TABLE,     /* `schema`, `name`, `alias`: [ARGUMENTS, SELECT or FROM] [ON or NAMES] */
  AST_NAMES,     /* : NAMEs, which are not expressions */
  AST_ARGUMENTS, /* this one and the next five hold expressions */
  AST_ON,
  AST_WHERE,
  AST_GROUP,
  AST_HAVING,
  AST_LIMIT,   /* in the text's order: see `reversed` */
  AST_WINDOWS, /* : WINDOWs */
  AST_WINDOW, /* `alias`, and the `name` of the one that it extends: expressions, [ORDER] [FRAME] */
  AST_FRAME,  /* `index` is its unit: one or two BOUNDs */
  AST_BOUND,  /* `index` is its kind: [an expression] */
  AST_ORDER,  /* : TERMs */
  AST_TERM,   /* : an expression */

  /* Expressions. */
  AST_OPERATION,   /* `operation`: its operands; a subquery is a SELECT */
  AST_CASE_OF,     /* CASE x WHEN: as for EXPR_CASE, after x */
  AST_CALL,        /* `name`: ARGUMENTS [ORDER] [WHERE] [WINDOW] */
  AST_INFIX,       /* `name`, for LIKE and its kin: the operands */
  AST_ROW,         /* : expressions */
  AST_PARENTHESES, /* parentheses: an expression */
  AST_NAME,        /* `schema`, `qualifier`, `name`; the resolver makes it one of the next two, or a
                    * literal */
  AST_COLUMN,      /* column `index` of `item`: [the COLUMNs that it merges] */
  AST_OUTPUT       /* result `index` of `core`, named by its alias or its number */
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
  JOIN_RIGHT,
  JOIN_FULL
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

struct ast {
  enum ast_kind kind;
  enum expr_kind operation;
  const char *start, *end;
  struct ast **children;
  int count;
  int height;

  const char *schema, *qualifier, *alias;
  const char *name;     /* also a literal's text, a collation, or the type of a CAST */
  const char *name_end; /* where a TABLE's name ends, or the text that names a RESULT */
  int index;            /* also a parameter's number */
  const char *indexing; /* a TABLE's INDEXED BY or NOT INDEXED, as SQL */
  enum join join;
  enum compound compound;   /* of a CORE */
  enum exclusion exclusion; /* of a FRAME */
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

  /* What to write in the AST node's place: always, or if that core is compiled. */
  const char *replacement;
  const char *addition; /* what to write after it, if that core is compiled */
  const struct core *replaced_in;
};

struct syntax {
  struct ast *root;
  const char *target;               /* the table that an INSERT writes */
  const struct ast *target_columns; /* its NAMES; NULL for all */
  bool creates;                     /* it is CREATE TABLE ... AS */
  /* The name of each parameter, from number 1 at index 0: NULL for "?" and for unused numbers. */
  const char **parameters;
  int parameter_count;
};

/* Parses a SELECT, or the SELECT of an INSERT, CREATE TABLE or CREATE VIEW. The tree points into
 * the text. A view's target is its own name, and its list of columns a first child, NAMES. */
struct syntax *syntax_parse(struct arena *arena, const char *sql);

/* The first child of this kind. NULL if there is none, or no AST node. */
struct ast *ast_child(const struct ast *ast, enum ast_kind kind);

static inline bool ast_is(const struct ast *ast, enum expr_kind operation) {
  return ast->kind == AST_OPERATION && ast->operation == operation;
}

/* The expression inside any parentheses, and inside any COLLATE too. */
struct ast *ast_unwrapped(struct ast *ast);
struct ast *ast_uncollated(struct ast *ast);

#endif
