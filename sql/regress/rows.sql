-- Queries that return rows.
-- regress: batch_rows 1000
CREATE VIRTUAL TABLE t USING sieve(id INTEGER, score INTEGER, r REAL, name TEXT, note TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4097)
INSERT INTO t SELECT i, nullif(i * 7919 % 1009, 5), i * 31 % 4099 / 8.0, char(97 + i % 5),
  printf('note %x', i * 40503) FROM n;
CREATE TABLE owners(name TEXT, owner TEXT);
INSERT INTO owners VALUES ('a', 'Ada'), ('b', 'Bo'), ('b', 'Bea');

.print -- rows come in the table's order
SELECT rowid, *, score * 2 || name FROM t WHERE score < 2 OR id > 4095;
SELECT id FROM t WHERE score > 500 LIMIT 3 OFFSET 2000;
.print -- top-N, with NULLs, ties and several terms
SELECT id, r FROM t ORDER BY r DESC LIMIT 3;
SELECT id, score FROM t ORDER BY score, id DESC LIMIT 6;
SELECT id, score FROM t WHERE id > 100 ORDER BY name DESC, score * r NULLS LAST, id LIMIT 3 OFFSET 2;
SELECT note FROM t WHERE score > 900 ORDER BY note DESC LIMIT 2;
.print -- rows of a join
SELECT id, owner FROM t LEFT JOIN owners USING (name) WHERE score = 77 ORDER BY id, owner;
