-- Run by the sqlite3 shell with Sieve at commit c2ad0e6 loaded, this wrote loose_index.db.
-- That release logged inserts in a BEFORE trigger, so the indexes of lost and keyed lack rows.
PRAGMA page_size = 512;
CREATE TABLE lost(id INTEGER PRIMARY KEY, k, v INTEGER);
CREATE TABLE keyed(id INTEGER PRIMARY KEY, k UNIQUE, v INTEGER);
CREATE TABLE healthy(id INTEGER PRIMARY KEY, k, v INTEGER);
WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 2100)
INSERT INTO lost SELECT 10 * i, NULL, i % 100 FROM n;
INSERT INTO keyed SELECT 10 * id, id, v FROM lost LIMIT 200;
INSERT INTO healthy SELECT * FROM keyed;
CREATE VIRTUAL TABLE lost_cols USING sieve_index(lost);
CREATE VIRTUAL TABLE keyed_cols USING sieve_index(keyed);
CREATE VIRTUAL TABLE healthy_cols USING sieve_index(healthy);
INSERT INTO lost VALUES (abs(random() % 2000) * 10 + 1, NULL, 1000);
REPLACE INTO lost VALUES (abs(random() % 2000) * 10 + 10, NULL, 2000);
REPLACE INTO keyed VALUES (abs(random() % 2000) * 10 + 1, 30, 1000);
SELECT sieve_optimize('lost');
UPDATE healthy SET v = 1000 WHERE id = 300;
INSERT INTO healthy(v) VALUES (2000);
