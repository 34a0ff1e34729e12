/* The interpreter of a GPU is a kernel like a generated one, in which all that would be written
 * for one pipeline is read from the scalars instead. This file stands for the definitions, and
 * machine.cl and scan.cl for the body. */

#define GPU 1
#define GROUP_SIZE ((int)get_local_size(0))

#define ONE_CELL 0
#define WORDS q->words
#define KEY_WORDS q->key_words
#define MAXIMA q->maxima
#define NARROW 0UL
#define SLOTS q->slots
#define ALL_CELLS q->all_cells
#define BITS (q->bits != 0)
#define HEADS (q->heads != 0)
#define NEXT (q->next != 0)
#define BOUNDS (q->bounds != 0)
