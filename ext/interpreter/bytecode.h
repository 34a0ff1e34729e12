/* Instructions over numbered registers. */
#ifndef SIEVE_INTERPRETER_BYTECODE_H
#define SIEVE_INTERPRETER_BYTECODE_H

#include "codegen/operations.h"
#include "interpreter/interpreter.h"

struct machine;
struct instruction;

/* Returns how many rows go on to the next instruction. The last of a list returns 0. */
typedef int operation(struct machine *machine, const struct instruction *at, int count);

struct instruction {
  operation *run; /* on the built-in device */
  enum opcode opcode;
  int out; /* a register, which in a loop those of `enum loop_out` follow */
  const int *in;
  int in_count;
  bool uniform; /* its second input is the same in every row */

  const struct node *node;
  const struct sifting *sifting;
  const struct load *load;
  const struct step *step;        /* of a loop */
  const struct instruction *body; /* of a search */
  int number;                     /* on a GPU, in place of an output: a label, or a word's place */
};

/* A constant, an argument or an address, with which a register is filled once. */
struct uniform {
  struct scalar value;
  int target;
  bool single; /* it is read only as A(n) or K(n), so a vector's first row will do */
};

struct bytecode {
  const struct pipeline *pipeline;
  const struct instruction *instructions;
  struct uniform *uniforms;
  int uniform_count;
  int register_count, single_count;
  int most_inputs; /* of any instruction */
};

#endif
