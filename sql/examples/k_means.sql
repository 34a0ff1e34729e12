-- k-means with eight clusters. Needs points(x REAL, y REAL), a column table.

-- A uchar result tells Sieve that there are few groups.
SELECT sieve_define_function('nearest', '
uchar nearest(double x, double y, __global const double *centroids, long centroids_count) {
  uchar best = 0;
  double least = INFINITY;
  for (int i = 0; i < centroids_count / 2; i++) {
    const double dx = x - centroids[2 * i], dy = y - centroids[2 * i + 1];
    if (dx * dx + dy * dy < least) {
      least = dx * dx + dy * dy;
      best = i;
    }
  }
  return best;
}');

CREATE VIRTUAL TABLE temp.clusters USING sieve_view(
  SELECT avg(x) AS x, avg(y) AS y, count(*) AS points FROM points GROUP BY nearest(x, y));

SELECT sieve_pin('points');
SELECT sieve_define_global('centroids', 'SELECT x, y FROM points WHERE rowid <= 8');

-- One iteration for each row of rounds. Each uploads only the centroids.
WITH RECURSIVE rounds(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM rounds WHERE n < 10)
SELECT count(sieve_define_global('centroids', 'SELECT x, y FROM clusters')) FROM rounds;

SELECT * FROM clusters;
SELECT sieve_unpin('points');
