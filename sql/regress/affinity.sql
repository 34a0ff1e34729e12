-- Affinity, and columns that hold several types.
-- regress: batch_rows 3
CREATE VIRTUAL TABLE t USING sieve(i INTEGER, s TEXT, day DATE, v);
INSERT INTO t VALUES (5, '5', '2024-01-31', 5), (10, '10', '2024-02-01', 5.0), (7, '05', '2024', '5'),
  (NULL, '1e1', NULL, x'35'), (5, 'five', '2023-12-31', NULL), (-1, '', '2024-02-01', 0),
  (0, '2.5x', '2024-02-02', -0.0);

.print -- a column converts the constant; an expression does not
SELECT sum(i = '5'), sum(+i = '5'), sum(i IN ('5', '7')), sum(s = 5), sum(s < 6), sum(v = 5), sum(v = '5')
FROM t;
.print -- two columns compare as numbers if one is numeric
SELECT count(*) FROM t WHERE i = s;
SELECT a.i, count(*) FROM t AS a JOIN t AS b ON a.i = b.s GROUP BY a.i;
.print -- a DATE column is NUMERIC, so the text 2024 is a number and sorts before all dates
SELECT count(*), min(day), typeof(min(day)) FROM t WHERE day >= '2024';
.print -- NULL, numbers, text, blobs; 5 groups with 5.0, and 0 with -0.0
SELECT iif(typeof(v) IN ('integer', 'real'), CAST(v AS INTEGER), quote(v)), count(*) FROM t GROUP BY v;
.print -- text in arithmetic
SELECT s, max(s + 0), sum(s), max(CAST(s AS INTEGER)) FROM t GROUP BY s;

-- The shell's .import leaves an empty field as ''.
CREATE VIRTUAL TABLE imported USING sieve(k INTEGER, n INTEGER);
INSERT INTO imported VALUES (1, 4), (1, ''), (2, 6), (2, 2), (3, ''), (3, NULL), ('', 9);
.print -- empty text in an INTEGER column is counted, REAL in a sum, and above every number
SELECT quote(k), count(n), sum(n), sum(n + 0), avg(n), quote(max(n)) FROM imported GROUP BY k;
SELECT count(*) FROM imported WHERE n > 1000;
SELECT count(*) FROM imported WHERE n > 5;
SELECT count(*) FROM imported WHERE n = '';

CREATE VIRTUAL TABLE days USING sieve(day DATE);
INSERT INTO days VALUES ('2024-08-04'), ('2024-08-04'), (7);
.print -- a subquery's column keeps the affinity of a collated column, and its values too
SELECT quote(day), day = '7', count(*) FROM (SELECT day COLLATE NOCASE AS day FROM days) GROUP BY day;
