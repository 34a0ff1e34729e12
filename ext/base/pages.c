#include "base/pages.h"

#include "base/system.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
  PAGE_BYTES = 4096,
  SMALL_ALIGNMENT = 128, /* of OpenCL's widest type */
  HUGE_PAGE_BYTES = 2 << 20
};

void *pages_allocate(size_t bytes) {
  void *memory = NULL;
  if (bytes < HUGE_PAGE_BYTES)
    return posix_memalign(&memory, bytes < 16 * PAGE_BYTES ? SMALL_ALIGNMENT : PAGE_BYTES, bytes)
               ? NULL
               : memory;
  size_t page = (size_t)sysconf(_SC_PAGESIZE); /* Arm has larger ones */
  bytes = (bytes + page - 1) / page * page;
  char *wide = mmap(NULL, bytes + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (wide == MAP_FAILED)
    return NULL;
  size_t lead = -(uintptr_t)wide % HUGE_PAGE_BYTES;
  if (lead > 0)
    munmap(wide, lead);
  munmap(wide + lead + bytes, HUGE_PAGE_BYTES - lead);
  system_prefer_huge_pages(wide + lead, bytes);
  return wide + lead;
}

void pages_free(void *memory, size_t bytes) {
  if (bytes < HUGE_PAGE_BYTES)
    free(memory);
  else if (memory)
    munmap(memory, bytes);
}
