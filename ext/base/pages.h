/* Memory for large arrays. Huge pages make filling one several times quicker, by sparing page
 * faults. Mapping them, and not taking them from malloc, gives them back to the system at once. */
#ifndef SIEVE_BASE_PAGES_H
#define SIEVE_BASE_PAGES_H

#include <stddef.h>

/* Not cleared, and aligned for any type of OpenCL's. NULL when memory runs out. */
void *pages_allocate(size_t bytes);
void pages_free(void *memory, size_t bytes); /* takes NULL */

#endif
