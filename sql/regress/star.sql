-- Star queries: a fact table, a dimension in columns and an ordinary one.
-- regress: batch_rows 333
CREATE VIRTUAL TABLE sales USING sieve(day TEXT, store INTEGER, item INTEGER, units INTEGER, amount REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
INSERT INTO sales SELECT date('2024-01-01', (i / 50) || ' days'), nullif(i * 7 % 9, 0), i * 13 % 41,
  i % 11, i * 37 % 1000 / 4.0 FROM n;
CREATE TABLE stores(id INTEGER PRIMARY KEY, city TEXT, region TEXT);
INSERT INTO stores VALUES (1, 'Oslo', 'north'), (2, 'Lima', 'south'), (3, 'Oslo', 'north'),
  (4, 'Riga', 'north'), (5, 'Quito', 'south'), (6, NULL, 'south'), (20, 'Bern', 'west');
CREATE VIRTUAL TABLE items USING sieve(id INTEGER, brand TEXT, cost INTEGER);
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 39)
INSERT INTO items SELECT i, 'brand ' || (i % 3), i % 7 FROM n;

.print -- every aggregate
SELECT count(*), count(store), sum(units), total(units), round(avg(amount), 6), min(day), max(amount)
FROM sales;
.print -- comparisons, BETWEEN and IN
SELECT count(*), sum(amount * units) FROM sales
WHERE day >= '2024-02-01' AND units BETWEEN 2 AND 7 AND item IN (1, 5, 40, 99) AND amount < 200.25;
.print -- OR, NOT and IS NULL keep three truth values apart
SELECT count(*) FROM sales WHERE NOT (store = 3 OR units > 8) OR (store IS NULL AND item <> 4);
.print -- NULL keys and keys that the dimension lacks join nothing
SELECT city, count(*), sum(amount) FROM sales JOIN stores ON store = id GROUP BY city;
.print -- two dimensions, with commas; groups come in key order
SELECT region, brand, sum(amount - cost * units) FROM stores, sales, items
WHERE store = stores.id AND item = items.id AND cost > 1 GROUP BY region, brand;
.print -- HAVING, ORDER BY and LIMIT
SELECT item, sum(CASE WHEN units > 5 THEN units ELSE 0 END) AS large FROM sales
GROUP BY item HAVING count(store) > 107 ORDER BY large DESC, item LIMIT 4 OFFSET 1;
.print -- a filter that empties a dimension
SELECT count(*), sum(amount) FROM sales JOIN stores ON store = id WHERE city = 'Paris';
.print -- parameters
.parameter set :since "'2024-04-08'"
.parameter set :units 3
SELECT day, sum(units) FROM sales WHERE day >= :since AND units > :units GROUP BY day;
.parameter set :units 9
SELECT day, sum(units) FROM sales WHERE day >= :since AND units > :units GROUP BY day;
.parameter set :units NULL
SELECT day, sum(units) FROM sales WHERE day >= :since AND units > :units GROUP BY day;
.print -- the same through sieve_query and sieve_view
SELECT c0, c1 FROM sieve_query(
  'SELECT day, sum(units) FROM sales WHERE day >= ? AND units > ? GROUP BY day', '2024-04-08', 3);
CREATE VIRTUAL TABLE temp.daily USING sieve_view(
  SELECT day, sum(units) AS units FROM sales WHERE day >= :since AND units > :units GROUP BY day);
/* sqlite */ SELECT day, units FROM daily('2024-04-08', 9);
