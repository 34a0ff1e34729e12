-- Joins beyond the star.
-- regress: batch_rows 97
CREATE VIRTUAL TABLE facts USING sieve(id INTEGER, k INTEGER, sparse INTEGER, code TEXT, v INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1200)
INSERT INTO facts SELECT i, nullif(i % 6, 5), (i % 7 - 3) * 1000000007000, char(97 + i % 4), i % 10 FROM n;
CREATE VIRTUAL TABLE kinds USING sieve(k INTEGER, name TEXT, family INTEGER);
INSERT INTO kinds VALUES (0, 'zero', 1), (1, 'one', 1), (2, 'two', 2), (3, NULL, 9), (NULL, 'unknown', 2);
CREATE TABLE families(family INTEGER PRIMARY KEY, title TEXT);
INSERT INTO families VALUES (1, 'first'), (2, 'second');

.print -- a NULL key joins nothing
SELECT name, count(*) FROM facts JOIN kinds USING (k) GROUP BY name;
.print -- a IS b joins NULLs
SELECT name, count(*) FROM facts JOIN kinds ON facts.k IS kinds.k GROUP BY name;
.print -- LEFT JOIN keeps its NULL group, where count(right.x) is 0
SELECT kinds.k, count(*), count(kinds.family), sum(family) FROM facts
LEFT JOIN kinds ON facts.k = kinds.k GROUP BY kinds.k;
.print -- a test in ON drops the match, and one in WHERE drops the row
SELECT name, count(*) FROM facts LEFT JOIN kinds ON facts.k = kinds.k AND family = 1 AND v > 2 GROUP BY name;
SELECT count(*) FROM facts LEFT JOIN kinds ON facts.k = kinds.k WHERE coalesce(name, 'none') = 'none';
.print -- a chain of dimensions
SELECT title, sum(v) FROM facts JOIN kinds USING (k) LEFT JOIN families USING (family) GROUP BY title;

CREATE VIRTUAL TABLE copies USING sieve(k INTEGER, w INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1003)
INSERT INTO copies SELECT iif(i <= 1000, 2, i - 1000 + 2), i FROM n;
.print -- a dimension with 1,000 copies of one key
SELECT facts.k, count(*), sum(v * w) FROM facts JOIN copies ON facts.k = copies.k GROUP BY facts.k;
SELECT facts.k, count(*), count(w) FROM facts LEFT JOIN copies ON facts.k = copies.k GROUP BY facts.k;

CREATE TABLE pairs(sparse INTEGER, code TEXT, label TEXT);
INSERT INTO pairs VALUES (-3000000021000, 'a', 'low a'), (0, 'a', 'zero a'), (0, 'b', 'zero b'),
  (2000000014000, 'd', 'high d'), (5, 'c', 'never'), (0, 'z', 'never either');
.print -- sparse, text and multi-column keys
SELECT label, count(*) FROM facts JOIN pairs USING (sparse) GROUP BY label;
SELECT label, count(*) FROM facts JOIN pairs USING (code) GROUP BY label;
SELECT label, count(*) FROM facts NATURAL JOIN pairs GROUP BY label;
.print -- self-joins: one large table against another, and repeated keys on both sides
SELECT count(*), sum(a.v * b.v) FROM facts AS a JOIN facts AS b ON a.id = b.id + 1;
SELECT a.code, count(*) FROM facts AS a, facts AS b WHERE a.k = b.k AND a.v < b.v GROUP BY a.code;

CREATE TABLE bands(low INTEGER, high INTEGER, band TEXT);
INSERT INTO bands VALUES (0, 3, 'small'), (2, 8, 'middle'), (20, 30, 'large');
.print -- a range join, with bands that overlap
SELECT band, count(*) FROM facts LEFT JOIN bands ON v >= low AND v < high GROUP BY band;

-- Text against numbers gives a key that matches nothing, not even a NULL key.
CREATE VIRTUAL TABLE only_text USING sieve(code TEXT);
CREATE VIRTUAL TABLE only_null USING sieve(code NUMERIC);
INSERT INTO only_text VALUES ('k254');
INSERT INTO only_null VALUES (NULL), (NULL);
SELECT count(*) FROM only_null JOIN only_text USING (code);
