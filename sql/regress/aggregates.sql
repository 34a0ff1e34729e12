-- Aggregates over NULLs, over no rows, and at the ends of the integers.
-- regress: batch_rows 2
CREATE VIRTUAL TABLE t USING sieve(k TEXT, i INTEGER, r REAL);
INSERT INTO t VALUES ('nulls', NULL, NULL), ('some', 3, 0.5), ('nulls', NULL, NULL),
  ('some', NULL, -2.25), ('some', -8, NULL), (NULL, 1, 1.0), ('some', 3, 0.5);
CREATE VIRTUAL TABLE empty USING sieve(k TEXT, i INTEGER);

.print -- a group whose values are all NULL
SELECT k, count(*), count(i), sum(i), total(i), round(avg(i), 6), min(i), max(r), sum(r) FROM t GROUP BY k;
.print -- no row passes
SELECT count(*), count(i), sum(i), total(i), avg(r), min(k), max(r) FROM t WHERE i + r > 100;
.print -- an empty table
SELECT count(*), sum(i), total(i), avg(i), min(k) FROM empty;
SELECT k, count(*) FROM empty GROUP BY k;
SELECT count(*), count(empty.i) FROM t LEFT JOIN empty USING (k);
.print -- DISTINCT and FILTER
SELECT k, count(DISTINCT i), sum(DISTINCT i), count(DISTINCT r), count(*) FILTER (WHERE r > 0),
  sum(i) FILTER (WHERE i < 0) FROM t GROUP BY k;
.print -- bare columns follow the min or max row
SELECT k, min(r), i FROM t WHERE k IS NOT 'nulls' GROUP BY k;

CREATE VIRTUAL TABLE large USING sieve(k INTEGER, i INTEGER);
INSERT INTO large VALUES (1, 9223372036854775807), (1, 1), (2, 9223372036854775806), (2, 1),
  (3, -9223372036854775807), (3, -1), (4, -9223372036854775808), (4, -1);
.print -- a sum that does not fit is an error
SELECT sum(i) FROM large WHERE k = 1;
SELECT sum(i) FROM large WHERE k = 4;
.print -- a sum that just fits is exact
SELECT sum(i) FROM large WHERE k = 2;
SELECT sum(i) FROM large WHERE k = 3;
.print -- total and avg never overflow
SELECT k, total(i) / 4611686018427387904, avg(i) / 4611686018427387904, min(i), max(i)
FROM large GROUP BY k;

CREATE VIRTUAL TABLE reals USING sieve(k INTEGER, r REAL);
INSERT INTO reals VALUES (1, 9e999), (1, 1), (2, 9e999), (2, -9e999), (3, -9e999), (4, 0.25);
.print -- infinities, whose difference is NULL
SELECT k, sum(r), max(r) FROM reals GROUP BY k;
