-- An application's database, with :rows orders. Events are the same rows in the file of each engine,
-- as a column table in Sieve's.
CREATE TABLE customers(id INTEGER PRIMARY KEY, email TEXT UNIQUE, name TEXT, country INTEGER);
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, seller INTEGER, placed INTEGER,
                    state TEXT, amount INTEGER, code TEXT COLLATE NOCASE);
CREATE TABLE campaigns(id INTEGER PRIMARY KEY, first INTEGER, last INTEGER);

WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :rows / 25)
INSERT INTO customers SELECT i, 'c' || i || '@example.org', 'Name ' || (i * 37 % 30011), i % 50 FROM n;
WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :rows)
INSERT INTO orders
SELECT i, 1 + i * 7919 % (:rows / 25), i * 104729 % 5003, i * 10 + i * 31 % 997,
       CASE WHEN i % 2000 = 0 THEN 'open' WHEN i % 3 = 0 THEN 'paid' ELSE 'sent' END,
       i * 613 % 10007, printf('K%07X', i * 2654435761 % 268435399)
FROM n;
WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
INSERT INTO campaigns SELECT i, i * (:rows / 25), i * (:rows / 25) + 300 FROM n;
INSERT INTO events SELECT placed, customer, amount % 7 FROM orders;

CREATE INDEX orders_customer ON orders(customer, placed);
CREATE INDEX orders_seller ON orders(seller);
CREATE INDEX orders_placed ON orders(placed);
CREATE INDEX orders_state ON orders(state, placed);
CREATE INDEX orders_code ON orders(code);
CREATE INDEX orders_day ON orders(placed / 86400, amount);
CREATE INDEX orders_large ON orders(seller, amount) WHERE amount > 10000;
ANALYZE;
