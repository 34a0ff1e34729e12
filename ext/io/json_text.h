/* The values inside lists, maps and structs, written as JSON. Any thread may call these. */
#ifndef SIEVE_IO_JSON_TEXT_H
#define SIEVE_IO_JSON_TEXT_H

#include "base/buffer.h"
#include "io/convert.h"

void json_append_string(struct buffer *json, const void *text, size_t length);

/* Appends a stored value. Decimals and unsigned integers keep every digit, a blob becomes a string
 * of hexadecimal digits, NaN becomes null, and infinity 9e999. */
void json_append_value(struct buffer *json, struct meaning meaning, struct value stored);

/* Makes a string of the JSON from `start` on, unless it is one, so that it can be an object's key.
 */
void json_make_key(struct buffer *json, size_t start);

#endif
