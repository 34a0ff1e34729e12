-- Columns stay on the device between queries, yet each query sees its own transaction's rows.
-- regress: batch_rows 700
CREATE VIRTUAL TABLE t USING sieve(k TEXT, v INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
INSERT INTO t SELECT char(98 + i % 2), i % 100 FROM n;
CREATE TABLE names(k TEXT, name TEXT);
INSERT INTO names VALUES ('a', 'new'), ('b', 'even'), ('c', 'odd');
CREATE VIEW report AS SELECT name, count(*), sum(v) FROM t JOIN names USING (k) GROUP BY name;
SELECT * FROM report;

.print -- an insert, with a new word and a wider value
BEGIN;
INSERT INTO t VALUES ('a', 5000000000);
SELECT * FROM report;
ROLLBACK;
.print -- rolled back
SELECT * FROM report;
.print -- other rows in the place of those that a savepoint undid
BEGIN;
SAVEPOINT s;
INSERT INTO t SELECT 'a', 1 FROM t;
SELECT * FROM report;
ROLLBACK TO s;
INSERT INTO t SELECT 'a', 2 FROM t;
SELECT * FROM report;
COMMIT;
.print -- a change to an ordinary dimension
UPDATE names SET name = 'odd' WHERE k = 'a';
SELECT * FROM report;
.print -- deletes and updates
DELETE FROM t WHERE k = 'a' OR v = 99;
UPDATE t SET v = NULL WHERE v = 98;
SELECT * FROM report;
.read reopen.sql
.print -- reopened
SELECT * FROM report;
.print -- another table under the same name
DROP TABLE t;
CREATE VIRTUAL TABLE t USING sieve(k TEXT, v INTEGER);
INSERT INTO t VALUES ('b', 7);
SELECT * FROM report;
