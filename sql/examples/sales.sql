-- Four million made-up sales in 1,000 stores, as ordinary tables. tools/demo starts from these.
CREATE TABLE stores(id INTEGER PRIMARY KEY, city TEXT, size TEXT);
CREATE TABLE sales(day TEXT, store INTEGER, quantity INTEGER, cents INTEGER);

WITH RECURSIVE numbers(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers LIMIT 1000)
INSERT INTO stores
SELECT n,
  '["Lagos", "Lima", "Lisbon", "Montreal", "Osaka", "Perth", "Pune"]' ->> (abs(random()) % 7),
  iif(n % 3, 'small', 'large')
FROM numbers;

WITH RECURSIVE numbers(n) AS (VALUES (0) UNION ALL SELECT n + 1 FROM numbers LIMIT 4000000)
INSERT INTO sales
SELECT date(2459945.5 + n / 5500), 1 + abs(random()) % 1000, 1 + abs(random()) % 9,
  99 + abs(random()) % 20000
FROM numbers;
