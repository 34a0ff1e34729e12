-- Statements of several blocks, views, and how names resolve.
CREATE VIRTUAL TABLE t USING sieve(team TEXT, player TEXT, points INTEGER);
INSERT INTO t VALUES ('red', 'Ann', 3), ('red', 'Bob', 9), ('red', 'Ann', 7), ('blue', 'Cy', 4),
  ('blue', 'Di', 1), ('blue', 'Di', 1), ('green', 'Ed', NULL);

.print -- CTEs, FROM subqueries and scalar subqueries
WITH totals(team, total) AS (SELECT team, sum(points) FROM t GROUP BY team)
SELECT team, total, total * 100 / (SELECT sum(points) FROM t) FROM totals;
SELECT max(n), min(n) FROM (SELECT count(*) AS n FROM t GROUP BY player);
SELECT t.team, count(*) FROM t JOIN (SELECT team, avg(points) AS mean FROM t GROUP BY team) AS means
ON t.team = means.team WHERE points > mean GROUP BY t.team;
.print -- a CTE hides the table of its name
WITH t AS (SELECT team, points * 10 AS points FROM main.t WHERE player <> 'Bob')
SELECT team, sum(points) FROM t GROUP BY team;
.print -- compounds
SELECT team, sum(points) FROM t GROUP BY team UNION ALL SELECT 'all', sum(points) FROM t ORDER BY 2 DESC;
.print -- windows over groups
SELECT team, player, sum(points), rank() OVER (PARTITION BY team ORDER BY sum(points) DESC)
FROM t GROUP BY team, player ORDER BY 1, 4;

CREATE VIEW scorers AS SELECT team AS side, points FROM t WHERE points > 1;
CREATE VIEW standings AS SELECT team, sum(points) AS total FROM t GROUP BY team;
PRAGMA trusted_schema = OFF;
.print -- stored views, in a schema that is not trusted
SELECT side, count(*) FROM scorers GROUP BY side;
SELECT * FROM standings WHERE total > 6;

.print -- GROUP BY and HAVING prefer a column to an alias, and ORDER BY the alias
SELECT -points AS points, count(*) FROM t GROUP BY points HAVING points > 3 ORDER BY points;
.print -- WHERE accepts an alias, and || binds tighter than *
.headers on
SELECT points * 1 || 0 AS "ten fold", count( * ) FROM t WHERE "ten fold" > 35 GROUP BY 1;
.headers off
.print -- errors are SQLite's
SELECT sum(goals) FROM t;
SELECT team FROM t WHERE sum(points) > 1;

.print -- groups of groups stay on the device, unless the inner ones have a bare column
CREATE VIRTUAL TABLE visits USING sieve(who TEXT COLLATE NOCASE, page INTEGER, cost REAL);
INSERT INTO visits VALUES ('ann', 1, 0.5), ('ANN', 2, 1.25), ('bob', 1, NULL), ('cy', 3, 2), ('cy', 3, 4),
  (NULL, 1, 8), ('di', NULL, 16);
SELECT n, count(*), sum(spent), max(lower(who)) FROM (
  SELECT who, count(*) AS n, 2 * sum(cost) AS spent FROM visits GROUP BY who HAVING count(page) > 0)
WHERE n < 5 GROUP BY n;
SELECT page, count(*) FROM (SELECT page, max(cost) FROM visits GROUP BY who) GROUP BY page;
