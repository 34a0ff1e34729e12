#include "io/json_text.h"

#include <inttypes.h>
#include <stdio.h>

static void append_escape(struct buffer *json, unsigned char byte) {
  static const char plain[] = "\"\\\n\r\t", escaped[] = "\"\\nrt";
  const char *found = memchr(plain, byte, sizeof plain - 1);
  if (found) {
    buffer_append(json, (char[]){'\\', escaped[found - plain]}, 2);
  } else {
    buffer_append_text(json, "\\u00");
    buffer_append_hex(json, &byte, 1);
  }
}

void json_append_string(struct buffer *json, const void *text, size_t length) {
  const unsigned char *bytes = length > 0 ? text : "";
  size_t done = 0;
  buffer_append_text(json, "\"");
  for (size_t i = 0; i < length; i++) {
    if (bytes[i] >= ' ' && bytes[i] != '"' && bytes[i] != '\\')
      continue;
    buffer_append(json, bytes + done, i - done);
    append_escape(json, bytes[i]);
    done = i + 1;
  }
  buffer_append(json, bytes + done, length - done);
  buffer_append_text(json, "\"");
}

static void append_converted(struct buffer *json, struct value value) {
  char room[CONVERTED_BYTES];
  switch (value.type) {
  case SQLITE_INTEGER:
    buffer_append(json, room, convert_decimal_text(value, 0, room));
    break;
  case SQLITE_FLOAT:
    buffer_append(json, room, convert_real_text(value.real, room));
    break;
  case SQLITE_TEXT:
    json_append_string(json, value.bytes, value.length);
    break;
  case SQLITE_BLOB:
    buffer_append_text(json, "\"");
    buffer_append_hex(json, value.bytes, value.length);
    buffer_append_text(json, "\"");
    break;
  default:
    buffer_append_text(json, "null");
  }
}

void json_append_value(struct buffer *json, struct meaning meaning, struct value stored) {
  char room[CONVERTED_BYTES];
  size_t length = 0;
  if (stored.type != SQLITE_NULL && meaning.kind == MEANING_DECIMAL)
    length = convert_decimal_text(stored, meaning.scale, room);
  if (stored.type != SQLITE_NULL && meaning.kind == MEANING_UNSIGNED)
    length = (size_t)snprintf(room, sizeof room, "%" PRIu64, (uint64_t)stored.integer);
  if (length > 0)
    buffer_append(json, room, length);
  else
    append_converted(json, convert_value(meaning, stored, room));
}

void json_make_key(struct buffer *json, size_t start) {
  if (json->failed || json->bytes[start] == '"')
    return;
  struct buffer key = {0};
  json_append_string(&key, json->bytes + start, json->length - start);
  json->length = start;
  buffer_append(json, key.bytes, key.length);
  json->failed |= key.failed;
  buffer_free(&key);
}
