#include "io/spill.h"

#include "base/temporary.h"

#include <errno.h>
#include <unistd.h>

enum {
  PENDING_BYTES = 1 << 18
};

/* Reads into `bytes`, or writes them. */
static int transfer(struct spill *spill, bool writes, uint64_t offset, unsigned char *bytes,
                    size_t length, struct error *error) {
  for (size_t done = 0; done < length;) {
    off_t at = (off_t)(offset - spill->memory.length + done);
    ssize_t count = writes ? pwrite(fileno(spill->file), bytes + done, length - done, at)
                           : pread(fileno(spill->file), bytes + done, length - done, at);
    if (count == 0)
      errno = EIO;
    if (count <= 0 && errno != EINTR)
      return temporary_error(error);
    done += count > 0 ? (size_t)count : 0;
  }
  return SQLITE_OK;
}

static int flush(struct spill *spill, struct error *error) {
  if (!spill->file && !(spill->file = temporary_open()))
    return temporary_error(error);
  struct buffer *pending = &spill->pending;
  int status = transfer(spill, true, spill->memory.length + spill->file_length, pending->bytes,
                        pending->length, error);
  spill->file_length += pending->length;
  pending->length = 0;
  return status;
}

int spill_append(struct spill *spill, const void *bytes, size_t length, struct error *error) {
  bool fits = spill_length(spill) + length <= spill->memory_limit;
  struct buffer *buffer = fits ? &spill->memory : &spill->pending;
  buffer_append(buffer, bytes, length);
  if (buffer->failed)
    return error_no_memory(error);
  return spill->pending.length >= PENDING_BYTES ? flush(spill, error) : SQLITE_OK;
}

/* NULL for what is in the file. */
static unsigned char *address_of(const struct spill *spill, uint64_t offset) {
  uint64_t file_end = spill->memory.length + spill->file_length;
  return offset < spill->memory.length ? spill->memory.bytes + offset
         : offset >= file_end          ? spill->pending.bytes + (offset - file_end)
                                       : NULL;
}

int spill_read(struct spill *spill, uint64_t offset, void *bytes, size_t length,
               struct error *error) {
  const unsigned char *address = address_of(spill, offset);
  if (!address)
    return transfer(spill, false, offset, bytes, length, error);
  memcpy(bytes, address, length);
  return SQLITE_OK;
}

int spill_write(struct spill *spill, uint64_t offset, const void *bytes, size_t length,
                struct error *error) {
  unsigned char *address = address_of(spill, offset);
  if (!address)
    return transfer(spill, true, offset, (unsigned char *)bytes, length, error);
  memcpy(address, bytes, length);
  return SQLITE_OK;
}

void spill_free(struct spill *spill) {
  buffer_free(&spill->memory);
  buffer_free(&spill->pending);
  if (spill->file)
    (void)fclose(spill->file);
  *spill = (struct spill){0};
}
