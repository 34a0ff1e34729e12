-- IN, EXISTS and scalar subqueries.
-- regress: batch_rows 3
CREATE VIRTUAL TABLE orders USING sieve(id INTEGER, customer INTEGER, total INTEGER);
INSERT INTO orders VALUES (1, 10, 5), (2, 10, 50), (3, 20, 7), (4, 30, 70), (5, NULL, 9), (6, 40, 1), (7, 20, 7);
CREATE VIRTUAL TABLE customers USING sieve(id INTEGER, tier TEXT, credit INTEGER);
INSERT INTO customers VALUES (10, 'gold', 20), (20, 'gold', 5), (20, 'gold', 6), (30, 'basic', 100), (NULL, 'basic', 0);

.print -- IN counts a row once, however many match
SELECT count(*), sum(total) FROM orders WHERE customer IN (SELECT id FROM customers WHERE tier = 'gold');
.print -- NOT IN drops NULL keys; over a NULL it gives no rows; over nothing, all
SELECT id FROM orders WHERE customer NOT IN (SELECT id FROM customers WHERE tier = 'gold') ORDER BY id;
SELECT id FROM orders WHERE customer NOT IN (SELECT id FROM customers WHERE tier = 'basic') ORDER BY id;
SELECT id FROM orders WHERE customer NOT IN (SELECT id FROM customers WHERE tier = 'none') ORDER BY id;
.print -- IN as a value
SELECT customer IN (SELECT id FROM customers) AS known, count(*) FROM orders GROUP BY known;
.print -- EXISTS and NOT EXISTS, which keeps NULL keys
SELECT count(*), sum(total) FROM orders
WHERE EXISTS (SELECT 1 FROM customers WHERE id = customer AND credit < total);
SELECT count(*), sum(total) FROM orders WHERE NOT EXISTS (SELECT 1 FROM customers WHERE id = customer);
SELECT count(*) FROM orders AS a
WHERE total > 60 OR EXISTS (SELECT 1 FROM orders AS b WHERE b.customer = a.customer AND b.id <> a.id);
.print -- subqueries that group
SELECT sum(total) FROM orders WHERE customer IN (SELECT customer FROM orders GROUP BY 1 HAVING count(*) > 1);
SELECT count(*) FROM orders WHERE total > (SELECT avg(total) FROM orders);
.print -- a list in JSON
.parameter set :list "'[20, 40, 99]'"
SELECT count(*), sum(total) FROM orders WHERE customer IN (SELECT value FROM json_each(:list));

CREATE VIRTUAL TABLE large USING sieve(i INTEGER, r REAL);
INSERT INTO large VALUES (9007199254740993, 9007199254740992.0);
.print -- IN rounds an integer to a real only between a REAL column and an expression
SELECT sum(r IN (SELECT i FROM large)), sum(r IN (SELECT i + 0 FROM large)),
  sum(i + 0 IN (SELECT r FROM large)), sum(r IN (9007199254740993, 1)) FROM large;
