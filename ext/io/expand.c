#include "io/expand.h"

#include "base/temporary.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

enum {
  PIECE_BYTES = 1 << 15
};

struct flow {
  const unsigned char *input;
  size_t input_left;
  unsigned char output[PIECE_BYTES];
  size_t made;
  bool complete; /* the input so far ends where a file may */
};

/* `step` takes some input and makes some output, and returns false if the input is corrupt. */
struct expander {
  const char *ending;
  void *(*open)(void);
  bool (*step)(void *state, struct flow *flow);
  void (*close)(void *state);
};

#ifdef HAVE_ZLIB
#define ZLIB_CONST
#include <stdlib.h>
#include <zlib.h>

static void *gzip_open(void) {
  z_stream *stream = calloc(1, sizeof *stream);
  if (stream && inflateInit2(stream, MAX_WBITS + 16) == Z_OK)
    return stream;
  free(stream);
  return NULL;
}

/* A file may be several members, one after another. */
static bool gzip_step(void *state, struct flow *flow) {
  z_stream *stream = state;
  stream->next_in = flow->input;
  stream->avail_in = (uInt)flow->input_left;
  stream->next_out = flow->output;
  stream->avail_out = sizeof flow->output;
  int status = inflate(stream, Z_NO_FLUSH);
  flow->input = stream->next_in;
  flow->input_left = stream->avail_in;
  flow->made = sizeof flow->output - stream->avail_out;
  flow->complete = status == Z_STREAM_END;
  return flow->complete ? inflateReset(stream) == Z_OK : status == Z_OK;
}

static void gzip_close(void *state) {
  inflateEnd(state);
  free(state);
}
#endif

#ifdef HAVE_ZSTD
#include <zstd.h>

static void *zstd_open(void) {
  return ZSTD_createDStream();
}

static bool zstd_step(void *state, struct flow *flow) {
  ZSTD_inBuffer input = {flow->input, flow->input_left, 0};
  ZSTD_outBuffer output = {flow->output, sizeof flow->output, 0};
  size_t wanted = ZSTD_decompressStream(state, &output, &input);
  flow->input += input.pos;
  flow->input_left -= input.pos;
  flow->made = output.pos;
  flow->complete = wanted == 0;
  return !ZSTD_isError(wanted) && input.pos + output.pos > 0;
}

static void zstd_close(void *state) {
  ZSTD_freeDStream(state);
}
#endif

static const struct expander expanders[] = {{".gz",
#ifdef HAVE_ZLIB
                                             gzip_open, gzip_step, gzip_close
#endif
                                            },
                                            {".zst",
#ifdef HAVE_ZSTD
                                             zstd_open, zstd_step, zstd_close
#endif
                                            }};

static const struct expander *expander_of(const char *path) {
  const char *ending = strrchr(path, '.');
  for (int i = 0; ending && i < COUNT_OF(expanders); i++)
    if (strcasecmp(ending, expanders[i].ending) == 0)
      return &expanders[i];
  return NULL;
}

size_t expand_ending(const char *path) {
  const struct expander *expander = expander_of(path);
  return expander ? strlen(expander->ending) : 0;
}

int expand_file(const char *path, FILE *source, FILE *output, struct interrupt interrupt,
                struct error *error) {
  const struct expander *expander = expander_of(path);
  if (!expander->open)
    return error_set(error, SQLITE_ERROR,
                     "Sieve was built without the codec of %s; unpack the file, or install that "
                     "library and build again",
                     path);
  void *state = expander->open();
  int status = state ? SQLITE_OK : error_no_memory(error);
  unsigned char input[PIECE_BYTES];
  for (struct flow flow = {0}; status == SQLITE_OK;) {
    if (flow.input_left == 0) {
      flow.input = input;
      flow.input_left = fread(input, 1, sizeof input, source);
    }
    if (ferror(source))
      status = error_set(error, SQLITE_ERROR, "cannot read %s: %s", path, strerror(errno));
    else if (flow.input_left == 0 && flow.complete)
      break;
    else if (interrupt.requested(interrupt.context))
      status = error_set(error, SQLITE_INTERRUPT, "interrupted");
    else if (!expander->step(state, &flow))
      status = error_set(error, SQLITE_ERROR, "%s is cut short, damaged, or not a %s file", path,
                         expander->ending);
    else if (fwrite(flow.output, 1, flow.made, output) != flow.made || fflush(output) != 0)
      status = temporary_error(error);
  }
  if (state)
    expander->close(state);
  return status;
}
