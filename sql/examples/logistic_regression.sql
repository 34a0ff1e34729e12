-- Logistic regression by gradient descent.
-- Needs samples(x REAL, y REAL, label INTEGER), a column table whose labels are 0 and 1.
SELECT sieve_define_function('chance', '
double chance(double x, double y, __global const double *weights) {
  return 1 / (1 + exp(-(weights[0] + weights[1] * x + weights[2] * y)));
}');

SELECT sieve_define_aggregate('mean', '
struct mean { double total; long count; };
void init(struct mean *m) { m->total = 0; m->count = 0; }
void step(struct mean *m, double x) { m->total += x; m->count++; }
void merge(struct mean *m, const struct mean *other) {
  m->total += other->total;
  m->count += other->count;
}
double final(const struct mean *m) { return m->total / m->count; }');

CREATE VIRTUAL TABLE temp.gradient USING sieve_view(
  SELECT mean(chance(x, y) - label) AS d0, mean((chance(x, y) - label) * x) AS d1,
         mean((chance(x, y) - label) * y) AS d2
  FROM samples);

-- The trigger takes one step for each row that is put into descend.
CREATE TEMP TABLE model(w0 REAL, w1 REAL, w2 REAL);
INSERT INTO model VALUES (0, 0, 0);
CREATE TEMP VIEW descend(rate) AS SELECT NULL;
CREATE TEMP TRIGGER one_step INSTEAD OF INSERT ON descend BEGIN
  SELECT sieve_define_global('weights', 'SELECT * FROM model');
  UPDATE model SET (w0, w1, w2) =
    (SELECT w0 - new.rate * d0, w1 - new.rate * d1, w2 - new.rate * d2 FROM gradient);
END;

WITH RECURSIVE steps(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM steps WHERE n < 50)
INSERT INTO descend SELECT 1.0 FROM steps;

SELECT * FROM model;
