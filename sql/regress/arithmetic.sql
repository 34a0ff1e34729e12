-- Operators and scalar functions. A group holds one row, so max() shows that row's value.
CREATE VIRTUAL TABLE t USING sieve(id INTEGER, a INTEGER, b INTEGER, x REAL, y REAL);
INSERT INTO t VALUES (1, -7, 2, 7.9, 2.9), (2, 7, -2, -7.5, 2), (3, 5, 0, 1.5, 0),
  (4, NULL, 3, NULL, 0.5), (5, 0, NULL, 0, NULL), (6, 12, 70, 3, 0.25);

.print -- division truncates, and by zero is NULL
SELECT id, max(a / b), max(a % b), round(max(x / y), 6), max(x % y) FROM t GROUP BY id;
.print -- bit operators, with negative and long shifts
SELECT id, max(a & b), max(a | x), max(~a), max(a << b), max(a >> b) FROM t GROUP BY id;
.print -- choices keep the type of the chosen value
SELECT id, max(coalesce(a, x, b)), max(nullif(a, 7)), max(iif(a > 0, x, 0)), max(min(a, x)),
  max(max(a, b, 1)), max(abs(x)), max(CASE b WHEN 2 THEN a WHEN 0 THEN y END) FROM t GROUP BY id;
.print -- comparisons are values
SELECT id, max(a < b), max(a IS b), max(a > 0 AND b > 0), max(a > 0 OR b > 0), max(NOT x),
  max(a IN (5, NULL)), max(y IS TRUE) FROM t GROUP BY id;
.print -- a sum is REAL only if one of its terms is
SELECT id > 3, sum(CASE WHEN a = 7 THEN x ELSE 0 END) FROM t GROUP BY 1;

CREATE VIRTUAL TABLE edge USING sieve(id INTEGER, a INTEGER, b INTEGER, x REAL);
INSERT INTO edge VALUES (1, 4611686018427387904, 2, 1e19), (2, 4611686018427387904, -2, -1e19),
  (3, -9223372036854775808, -1, -2.9), (4, 9223372036854775807, 1, 9223372036854775807.0),
  (5, 9007199254740993, 3, 9007199254740992.0), (6, 3037000500, 3037000500, 9e999);
.print -- a * b past 2^63 turns REAL, and so do the other operators
SELECT id, typeof(max(a * b)), max(a * b) > 9223372036854775807, typeof(max(a + b)),
  typeof(max(b - a)), typeof(max(a / b)), typeof(max(-a)), max(a % b) FROM edge GROUP BY id;
.print -- integers compare with reals exactly; casts saturate; NaN is NULL
SELECT id, max(a > x), max(a = x), max(CAST(a AS REAL) = x), max(CAST(x AS INTEGER)), max(x - x)
FROM edge GROUP BY id;
SELECT count(*) FROM edge WHERE a > 9007199254740992.0;

CREATE VIRTUAL TABLE prices USING sieve(rate REAL, price DECIMAL(15, 2));
INSERT INTO prices VALUES (0.05, 7.00), (0.06, 7.50), (0.07, 10.12), (0.07, 3), (0.08, 3.00);
.print -- decimals are doubles: 0.06 + 0.01 is below 0.07
SELECT count(*) FROM prices WHERE rate BETWEEN 0.06 - 0.01 AND 0.06 + 0.01;
SELECT count(*) FROM prices WHERE rate + 0.01 >= 0.07;
.print -- a DECIMAL column holds 7.00 as the integer 7
SELECT price, typeof(price), sum(price), max(price / 2) FROM prices GROUP BY price;
