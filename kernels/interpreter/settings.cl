/* The numbers with which the scalars of a GPU's interpreter begin. It is C as well.
 *
 * Two words for each uniform follow them, its value and its base, then the sieves, and then
 * the instructions. */

enum setting {
  SETTING_UNIFORMS, /* how many */
  SETTING_SIEVES,
  SETTING_ROW, /* the register that takes the scanned row's number */
  SETTING_MOST_STEPS,
  SETTING_WORDS, /* of a result row, or the accumulators of a cell */
  SETTING_KEY_WORDS,
  SETTING_MAXIMA,
  SETTING_SLOTS,
  SETTING_ALL_CELLS,
  SETTING_CAPACITY,
  SETTING_GROUP_TABLE,
  SETTING_CELLS, /* these five are places in the scratch buffer, or -1 */
  SETTING_BITS,
  SETTING_HEADS,
  SETTING_NEXT,
  SETTING_BOUNDS,
  SETTING_COUNT
};

/* A first filter on a scanned column, which is tested without instructions. With the code's
 * distance from `first`, a row passes if that is below the limit, or if the lesser of them has its
 * bit set. */
enum sieve {
  SIEVE_CODES, /* this one and the next are uniforms' numbers */
  SIEVE_BITS,  /* -1 for a range */
  SIEVE_CODE_BITS,
  SIEVE_FIRST,
  SIEVE_LIMIT,
  SIEVE_WORDS
};

/* A work-item sieves so many rows at a time. */
#define SIEVED_ROWS 8

/* A uniform with the base n is the address that lies `value` bytes before column n. */
#define NO_BASE (-2)
#define SCRATCH_BASE (-1)

#define COLUMN_ARGUMENTS 64
#define MOST_KEY_WORDS 32

/* An instruction is fields of 16 bits, in whole words: the opcode with the number of words above
 * it, the output or the word to jump to, and the inputs. A register is named by its place in local
 * memory. With this bit, each work-item has its own there, one after the other. */
#define OWN_REGISTER 0x8000
