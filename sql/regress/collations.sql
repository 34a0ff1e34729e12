-- Collations. Any of a group's equal values may stand for it, so the tail folds them.
-- regress: batch_rows 2
CREATE VIRTUAL TABLE t USING sieve(plain TEXT, folded TEXT COLLATE NOCASE, padded TEXT COLLATE RTRIM);
INSERT INTO t VALUES ('a', 'A', 'a '), ('A', 'a', 'a'), ('b', 'B', 'b  '), ('B', 'b', 'B'),
  ('_', '_', ''), ('é', 'É', ' '), (NULL, 'é', NULL);
CREATE TABLE names(plain TEXT, n INTEGER);
INSERT INTO names VALUES ('a', 1), ('A', 10), ('b', 100);

.print -- groups and their order
SELECT lower(folded), count(*) FROM t GROUP BY folded;
SELECT lower(plain), count(*) FROM t GROUP BY plain COLLATE NOCASE;
SELECT count(DISTINCT plain), count(DISTINCT folded), count(DISTINCT padded), min(plain), min(folded) FROM t;
.print -- the left operand's collation wins, unless the right one's is explicit
SELECT sum(plain = folded), sum(folded = plain), sum(plain = folded COLLATE NOCASE), sum(padded = 'a'),
  sum(folded < 'B'), sum(folded IN ('A', 'b')) FROM t;
.print -- in joins too
SELECT sum(n) FROM t JOIN names ON t.folded = names.plain;
SELECT sum(n) FROM t JOIN names ON names.plain = t.folded;
