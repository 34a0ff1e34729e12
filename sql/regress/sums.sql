-- Each way of adding up reals, on terms whose total SQLite finds too.
-- regress: batch_rows 2
CREATE VIRTUAL TABLE t USING sieve(k INTEGER, money REAL, near REAL, far REAL);
INSERT INTO t VALUES (1, 0.25, 1.0 / 1024, 1e300), (1, -0.25, 3.0 / 1024, -1e300),
  (1, 0.75, 1.0 / 256, 2.5), (1000000000, 7.5, 0.5, 0.5), (1000000000, -7.5, 0.25, 0.25);

.print -- decimals that cancel, and a lone product
SELECT k, sum(money), sum(money * money) FILTER (WHERE money > 0.5) FROM t GROUP BY k;
.print -- fixed point
SELECT sum(near) * 1024 FROM t WHERE k = 1;
.print -- a wide range, in dense bins and in hashed ones
SELECT sum(far) FROM t;
SELECT k, total(far) FROM t GROUP BY k;
