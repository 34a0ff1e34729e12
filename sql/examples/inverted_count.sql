-- For each word, the number of documents that hold it. Needs documents(body TEXT).
SELECT sieve_define_map_reduce('documents_by_word', '
#define TEXT __global const uchar *

int word_end(TEXT body, int at, int length) {
  while (at < length && body[at] != '' '')
    at++;
  return at;
}

bool seen_before(TEXT body, int start, int end) {
  for (int at = 0; at < start; at = word_end(body, at, start) + 1) {
    bool same = word_end(body, at, start) - at == end - start;
    for (int i = 0; same && i < end - start; i++)
      same = body[at + i] == body[start + i];
    if (same)
      return true;
  }
  return false;
}

void map(emitter *out, __global const uchar *body, long body_count) {
  for (int start = 0, end; start < body_count; start = end + 1) {
    end = word_end(body, start, body_count);
    if (end > start && !seen_before(body, start, end))
      emit(out, body + start, end - start, 1);
  }
}

long combine(long a, long b) { return a + b; }

long reduce(__global const uchar *word, long word_count,
            __global const long *values, long values_count) {
  long total = 0;
  for (long i = 0; i < values_count; i++)
    total += values[i];
  return total;
}');

CREATE TEMP TABLE word_counts AS
SELECT key AS word, value AS documents
FROM sieve_map_reduce('documents_by_word', 'SELECT body FROM documents');

SELECT * FROM word_counts ORDER BY documents DESC LIMIT 5;
