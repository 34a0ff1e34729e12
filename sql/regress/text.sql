-- Functions of dictionary columns, nearly unique text, and timestamps.
-- regress: batch_rows 500
CREATE VIRTUAL TABLE log USING sieve(day TEXT, at TEXT, epoch INTEGER, city TEXT, message TEXT);
WITH RECURSIVE n(i, t) AS (SELECT 1, 1703800000 UNION ALL SELECT i + 1, t + 1801 FROM n WHERE i < 5100)
INSERT INTO log SELECT date(t, 'unixepoch'), datetime(t, 'unixepoch'), t,
  CASE i % 5 WHEN 0 THEN 'Oslo' WHEN 1 THEN 'OSLO' WHEN 2 THEN 'Zürich' WHEN 3 THEN 'St. John''s' END,
  printf('%s request %d%s', iif(i % 3, 'Slow', 'naïve'), i, iif(i % 7, '', ' at 50% load')) FROM n;
INSERT INTO log(at, epoch, message) VALUES (NULL, NULL, NULL), ('never', -1, ''),
  ('2024-01-31T23:30:00-01:00', -86401, 'x'), ('2024-02-29', 0, 'y');

.print -- functions of a dictionary column
SELECT strftime('%Y-%m', day) AS month, count(*) FROM log GROUP BY month;
SELECT substr(lower(city), 1, 3), sum(length(city)) FROM log WHERE city NOT LIKE 'st%' GROUP BY 1;
SELECT city || '/' || strftime('%Y', day), count(*) FROM log WHERE city GLOB '[OZ][a-zü]*' GROUP BY 1;
.print -- a function that fails only on values that the query never reaches
SELECT count(*) FROM log WHERE CASE WHEN city = 'Oslo' THEN json(iif(city = 'Oslo', '1', '{')) END;
.print -- comparisons and LIKE on nearly unique text
SELECT sum(message = 'Slow request 10'), sum(message > 'Slow request 2'), sum(message < 'naïve'), count(message)
FROM log;
SELECT sum(message LIKE 'slow%'), sum(message LIKE '%request%load'), sum(message LIKE 'na_ve request _'),
  sum(message LIKE '%50\% %' ESCAPE '\'), sum(message LIKE 'NAÏVE%'), sum(message NOT LIKE '%') FROM log;
.print -- timestamps as text, some of them odd
SELECT strftime('%Y-%m', at), count(*) FROM log GROUP BY 1;
SELECT date(at), count(*) FROM log WHERE at BETWEEN '2024-02-28' AND '2024-03-01 12' GROUP BY 1;
SELECT strftime('%H', at), count(*) FROM log GROUP BY 1 LIMIT 4;
SELECT substr(at, 1, 7), count(*) FROM log GROUP BY 1;
.print -- Unix times, some before 1970
SELECT date(epoch, 'unixepoch'), count(*) FROM log GROUP BY 1 LIMIT 6;
SELECT strftime('%Y-%m', epoch, 'unixepoch'), count(*) FROM log GROUP BY 1;
SELECT strftime('%H', epoch, 'unixepoch'), count(*) FROM log GROUP BY 1 ORDER BY 1 DESC LIMIT 2;
.print -- Unix times with fractions, which round to milliseconds first
CREATE VIRTUAL TABLE clock USING sieve(at REAL);
INSERT INTO clock SELECT epoch + 0.37 FROM log;
INSERT INTO clock VALUES (1706745599.9994), (1706745599.9996), (-0.0004), (-0.0006);
SELECT strftime('%Y-%m', at, 'unixepoch'), count(*) FROM clock GROUP BY 1;
.print -- other ways to cut a time short
SELECT datetime(at, 'start of month', '+12 hours'), datetime(epoch / 8640000 * 8640000, 'unixepoch'),
  count(*) FROM log GROUP BY 1, 2;
.print -- a collation against a constant, and the type of a computed number
SELECT typeof(epoch * 9007199254), sum(message = 'SLOW REQUEST 10' COLLATE NOCASE),
  sum('oslo' <= city COLLATE NOCASE) FROM log GROUP BY 1;

CREATE VIRTUAL TABLE ancient USING sieve(epoch INTEGER);
INSERT INTO ancient VALUES (-210866760001), (-210866760000), (-210866700000);
.print -- the calendar begins in the middle of a day
SELECT date(epoch, 'unixepoch') IS NULL, count(*) FROM ancient GROUP BY date(epoch, 'unixepoch');
