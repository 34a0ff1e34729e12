-- Kernels see every kind of write, wherever the rows lie: in segments, in the tail, or dead.
-- regress: batch_rows 900
CREATE VIRTUAL TABLE t USING sieve(k TEXT NOT NULL, v INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
INSERT INTO t SELECT char(97 + i % 3), i % 100 FROM n;
CREATE VIEW report AS SELECT k, count(*), sum(v), min(rowid), max(rowid) FROM t GROUP BY k;
SELECT * FROM report;

.print -- conflicts
INSERT INTO t(rowid, k, v) VALUES (6000, 'a', 1), (7, 'a', 1);
INSERT OR FAIL INTO t(rowid, k, v) VALUES (6001, 'a', '2'), (6002, NULL, 1);
INSERT OR IGNORE INTO t(rowid, k, v) VALUES (8, 'a', 50), (6003, 'b', 3.0);
REPLACE INTO t(rowid, k, v) VALUES (1, 'c', 99);
UPDATE OR REPLACE t SET rowid = 2 WHERE rowid = 3;
BEGIN;
DELETE FROM t;
INSERT OR ROLLBACK INTO t VALUES (NULL, 0);
SELECT * FROM report;

.print -- enough changes to rewrite the segment, and to make another that overlaps it
UPDATE t SET v = 99 - v WHERE rowid % 2 = 0;
DELETE FROM t WHERE rowid > 4990;
INSERT INTO t VALUES ('b', 4);
SELECT * FROM report;

.print -- renamed and reopened
ALTER TABLE t RENAME TO u;
.read reopen.sql
SELECT * FROM report;
