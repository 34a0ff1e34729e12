-- Keys of every kind, from a few groups to one a row.
-- regress: batch_rows 9000
CREATE VIRTUAL TABLE t USING sieve(id INTEGER, wide INTEGER, small INTEGER, r REAL, name TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 70001)
INSERT INTO t SELECT i, (i * 2654435761 % 4294967291 - 2147483648) * 1000003, nullif(i % 7 - 3, 2),
  i % 1000 / 7.0, 'name ' || (i % 300) FROM n;

.print -- expressions, aliases and ordinals
SELECT abs(small) AS size, id % 2, count(*) FROM t GROUP BY size, 2;
SELECT CASE WHEN r < 10 THEN 'low' WHEN r < 100 THEN 'middle' END, count(*) FROM t GROUP BY 1;
SELECT floor(small / 2.0), count(*) FROM t GROUP BY 1;
.print -- one group a row: none is lost, and they come in key order
SELECT count(*), sum(n), sum(s) FROM (SELECT count(*) AS n, sum(id) AS s FROM t GROUP BY wide);
SELECT wide, count(*), sum(id) FROM t GROUP BY wide LIMIT 3 OFFSET 35000;
.print -- a key space far larger than the table
SELECT count(*), max(n) FROM (SELECT count(*) AS n FROM t GROUP BY r, name, small, id / 30000);
.print -- DISTINCT
SELECT DISTINCT small, id % 7 > 3 FROM t ORDER BY 1;
SELECT small, count(DISTINCT wide), count(DISTINCT name) FROM t GROUP BY small;
.print -- a real sum is the same each time that it is computed
WITH revenue AS NOT MATERIALIZED (SELECT name, sum(r * id) AS total FROM t GROUP BY name)
SELECT name FROM revenue WHERE total = (SELECT max(total) FROM revenue);
