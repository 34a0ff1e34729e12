-- key
SELECT * FROM orders WHERE id = 4711;
-- keys
SELECT amount FROM orders WHERE id IN (5, 500, 5000, 50000);
-- unique_join
SELECT sum(amount) FROM orders JOIN customers c ON customer = c.id WHERE email = 'c77@example.org';
-- index
SELECT id, amount FROM orders WHERE customer = 77;
-- index_groups
SELECT state, count(*) FROM orders WHERE seller = 12 GROUP BY state;
-- two_columns
SELECT sum(amount) FROM orders WHERE state = 'sent' AND placed BETWEEN 5000 AND 9000;
-- rare_value
SELECT count(*), max(amount) FROM orders WHERE state = 'open';
-- expression_index
SELECT sum(amount) FROM orders WHERE placed / 86400 = 3;
-- partial_index
SELECT seller, max(amount) FROM orders WHERE amount > 10000 GROUP BY seller;
-- prefix
SELECT count(*), sum(amount) FROM orders WHERE code LIKE 'k00a%';
-- or
SELECT sum(amount) FROM orders WHERE customer = 77 OR seller = 12;
-- in_subquery
SELECT sum(amount) FROM orders WHERE customer IN (SELECT id FROM customers WHERE id < 20);
-- small_table_first
SELECT sum(amount) FROM orders JOIN customers c ON customer = c.id WHERE name = 'Name 370';
-- range_of_keys
SELECT avg(amount) FROM orders WHERE id BETWEEN 1000 AND 9000;
-- range
SELECT count(*), sum(amount) FROM orders WHERE placed BETWEEN 100000 AND 160000;
-- range_rows
SELECT id, state FROM orders WHERE placed BETWEEN 100000 AND 300000 ORDER BY placed;
-- count
SELECT count(*) FROM orders;
-- max
SELECT max(placed) FROM orders;
-- max_filtered
SELECT max(placed) FROM orders WHERE amount > 5000;
-- exists
SELECT EXISTS (SELECT 1 FROM orders WHERE amount > 9000);
-- limit
SELECT * FROM orders WHERE amount > 5000 LIMIT 20;
-- limit_latest
SELECT * FROM orders ORDER BY placed DESC LIMIT 20;
-- limit_filtered
SELECT id, amount FROM orders WHERE state = 'paid' ORDER BY placed DESC LIMIT 20;
-- limit_deep
SELECT id, code FROM orders WHERE amount > 100 ORDER BY id LIMIT 20 OFFSET 50000;
-- limit_next_page
SELECT id, amount FROM orders WHERE id > 30000 ORDER BY id LIMIT 50;
-- limit_join
SELECT o.id, name FROM orders o JOIN customers c ON customer = c.id ORDER BY placed DESC LIMIT 20;
-- limit_groups
SELECT customer, sum(amount) FROM orders GROUP BY customer LIMIT 10;
-- limit_last_groups
SELECT customer, sum(amount) FROM orders GROUP BY customer ORDER BY customer DESC LIMIT 10;
-- limit_distinct
SELECT DISTINCT amount FROM orders LIMIT 10;
-- limit_compound
SELECT id FROM orders WHERE amount > 10 UNION ALL SELECT id FROM customers LIMIT 5;
-- band_join
SELECT sum(b.amount) FROM orders a JOIN orders b ON b.id BETWEEN a.id - 3 AND a.id WHERE a.id < 50000;
-- band_join_whole
SELECT sum(b.country) FROM customers a JOIN customers b ON b.id BETWEEN a.id - 3 AND a.id;
-- range_join
SELECT c.id, sum(amount) FROM campaigns c JOIN orders ON placed BETWEEN first AND last GROUP BY c.id;
-- or_join
SELECT count(*) FROM campaigns c JOIN orders ON customer = c.id OR seller = c.id;
-- in_join
SELECT sum(b.country) FROM customers a JOIN customers b ON b.id IN (a.id + 1, a.id * 2);
-- next_row
SELECT sum((SELECT min(placed) FROM orders WHERE placed > first)) FROM campaigns;
-- exists_nearby
SELECT count(*) FROM customers a
WHERE EXISTS (SELECT 1 FROM orders WHERE placed BETWEEN a.id * 9 AND a.id * 9 + 3);
-- columns_key
SELECT * FROM events WHERE rowid = 4711;
-- columns_range
SELECT kind, count(*) FROM events WHERE rowid BETWEEN 1000 AND 9000 GROUP BY kind;
-- columns_max
SELECT max(rowid) FROM events;
-- columns_latest
SELECT * FROM events ORDER BY rowid DESC LIMIT 10;
-- columns_limit
SELECT * FROM events WHERE kind = 3 LIMIT 10;
-- columns_limit_join
SELECT at, name FROM events e JOIN customers c ON customer = c.id ORDER BY e.rowid LIMIT 10;
-- columns_band_join
SELECT sum(kind) FROM campaigns c JOIN events e ON e.rowid BETWEEN c.id * 100 AND c.id * 100 + 9;
-- columns_in_lists
SELECT count(*) FROM events WHERE kind IN (1, 2, 3) AND customer IN (5, 6, 7, 8) AND rowid < 20000;
