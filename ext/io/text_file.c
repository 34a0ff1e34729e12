#include "io/text_file.h"

#include "base/temporary.h"
#include "io/expand.h"
#include "io/text.h"

#include <errno.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  PIECE_BYTES = 1 << 14
};

static int file_error(const char *path, int code, struct error *error) {
  if (errno == ENOMEM)
    return error_no_memory(error);
  return error_set(error, code, "cannot read %s: %s", path, strerror(errno));
}

static int copy_converted(struct connection *connection, struct text_file *file, FILE *source,
                          iconv_t converter, const char *encoding, struct error *error) {
  char input[PIECE_BYTES], output[PIECE_BYTES];
  size_t held = 0;
  for (;;) {
    if (connection_interrupted(connection))
      return error_set(error, SQLITE_INTERRUPT, "interrupted");
    held += fread(input + held, 1, sizeof input - held, source);
    if (ferror(source))
      return file_error(file->path, SQLITE_ERROR, error);
    if (held == 0)
      return SQLITE_OK;
    char *from = input, *to = output;
    size_t room = sizeof output;
    /* It stops short when the output is full or the input ends inside a character, so the only
     * failure is to make no progress. */
    iconv(converter, &from, &held, &to, &room);
    memmove(input, from, held);
    size_t made = sizeof output - room;
    if (fwrite(output, 1, made, file->stream) != made || fflush(file->stream) != 0)
      return temporary_error(error);
    file->size += (int64_t)made;
    if (from == input)
      return text_file_fail(file, file->size, error,
                            "the text is not %s; set the option encoding to the file's", encoding);
  }
}

static int copy_as_utf8(struct connection *connection, struct text_file *file, const char *encoding,
                        struct error *error) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if ((intptr_t)converter == -1)
    return errno == ENOMEM ? error_no_memory(error)
                           : error_set(error, SQLITE_ERROR,
                                       "the encoding \"%s\" is unknown; `iconv --list` shows the "
                                       "names",
                                       encoding);
  FILE *source = file->stream;
  file->stream = temporary_open();
  int status = file->stream ? copy_converted(connection, file, source, converter, encoding, error)
                            : temporary_error(error);
  (void)fclose(source);
  iconv_close(converter);
  return status;
}

static int copy_expanded(struct connection *connection, struct text_file *file,
                         struct error *error) {
  FILE *source = file->stream;
  file->stream = temporary_open();
  int status = file->stream ? expand_file(file->path, source, file->stream,
                                          connection_interrupt(connection), error)
                            : temporary_error(error);
  (void)fclose(source);
  return status == SQLITE_OK && fseeko(file->stream, 0, SEEK_SET) != 0 ? temporary_error(error)
                                                                       : status;
}

int text_file_open(struct connection *connection, const char *path, const char *encoding,
                   struct text_file *file, struct error *error) {
  *file = (struct text_file){path, fopen(path, "re"), 0};
  if (!file->stream)
    return file_error(path, SQLITE_ERROR, error);
  int status = expand_ending(path) > 0 ? copy_expanded(connection, file, error) : SQLITE_OK;
  if (status != SQLITE_OK)
    return status;
  struct stat facts;
  if (fstat(fileno(file->stream), &facts) != 0)
    return file_error(path, SQLITE_ERROR, error);
  if (!encoding)
    encoding = "UTF-8";
  if (!S_ISREG(facts.st_mode) || sqlite3_stricmp(encoding, "UTF-8") != 0)
    return copy_as_utf8(connection, file, encoding, error);
  file->size = facts.st_size;
  return SQLITE_OK;
}

void text_file_close(struct text_file *file) {
  if (file->stream)
    (void)fclose(file->stream);
  file->stream = NULL;
}

int text_file_read(const struct text_file *file, int64_t offset, size_t length,
                   struct buffer *buffer, struct error *error) {
  if ((int64_t)length > file->size - offset)
    length = (size_t)(file->size - offset);
  buffer->length = 0;
  if (!buffer_extend(buffer, length))
    return error_no_memory(error);
  for (size_t done = 0; done < length;) {
    ssize_t count =
        pread(fileno(file->stream), buffer->bytes + done, length - done, offset + (off_t)done);
    if (count == 0)
      return error_set(error, SQLITE_IOERR, "%s became shorter while it was read", file->path);
    if (count < 0 && errno != EINTR)
      return file_error(file->path, SQLITE_IOERR, error);
    done += count > 0 ? (size_t)count : 0;
  }
  return SQLITE_OK;
}

/* Lines are only counted when something is wrong. They end with CR, LF or both. */
static long long line_at(const struct text_file *file, int64_t offset) {
  char piece[PIECE_BYTES], previous = 0;
  long long line = 1;
  ssize_t count = 1;
  for (int64_t at = 0; at < offset && count > 0; at += count) {
    count = pread(fileno(file->stream), piece, sizeof piece, at);
    for (ssize_t i = 0; i < count && at + i < offset; previous = piece[i++])
      line += piece[i] == '\r' || (piece[i] == '\n' && previous != '\r');
  }
  return line;
}

int text_file_fail(const struct text_file *file, int64_t offset, struct error *error,
                   const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  error_set_list(error, SQLITE_ERROR, format, arguments);
  va_end(arguments);
  return error_set(error, SQLITE_ERROR, "%s, line %lld: %s", file->path, line_at(file, offset),
                   error->message);
}

int text_file_check(const struct text_file *file, int64_t offset, const unsigned char *bytes,
                    size_t length, struct error *error) {
  size_t valid = text_valid_length(bytes, length);
  if (valid == length)
    return SQLITE_OK;
  return text_file_fail(file, offset + (int64_t)valid, error,
                        "the text is not UTF-8; set the option encoding to the file's, such as "
                        "\"windows-1252\" or \"UTF-16\"");
}
