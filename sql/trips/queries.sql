-- overview
SELECT count(*), count(tip), min(started), max(started), sum(fare), avg(km) FROM trips;
-- by_payment
SELECT payment, count(*) AS n, round(avg(fare), 2), round(sum(tip) / sum(fare), 4)
FROM trips WHERE status = 'done' GROUP BY payment ORDER BY n DESC;
-- by_day
SELECT date(started) AS day, count(*), sum(fare) FROM trips GROUP BY day ORDER BY day;
-- weekday_hour
SELECT strftime('%w', started) AS weekday, strftime('%H', started) AS hour, count(*), avg(km)
FROM trips GROUP BY weekday, hour ORDER BY weekday, hour;
-- minutes
SELECT (unixepoch(ended) - unixepoch(started)) / 300 * 5 AS minutes, count(*)
FROM trips GROUP BY minutes ORDER BY minutes;
-- speed
SELECT z.borough, avg(km * 3600 / (unixepoch(ended) - unixepoch(started)))
FROM trips t JOIN zones z ON z.id = t.from_zone WHERE ended > started GROUP BY z.borough;
-- routes
SELECT a.name AS origin, b.name AS destination, count(*) AS n
FROM trips JOIN zones a ON a.id = from_zone JOIN zones b ON b.id = to_zone
GROUP BY a.name, b.name ORDER BY n DESC, origin, destination LIMIT 20;
-- airport_either
SELECT count(*), avg(fare) FROM trips JOIN zones a ON a.id = from_zone JOIN zones b ON b.id = to_zone
WHERE a.airport = 1 OR b.airport = 1;
-- top_drivers
SELECT d.id, d.name, d.vehicle, count(*) AS n, sum(fare + coalesce(tip, 0)) AS earned
FROM drivers d JOIN trips t ON t.driver_id = d.id GROUP BY d.id, d.name, d.vehicle
ORDER BY earned DESC LIMIT 10;
-- drivers_with_none
SELECT d.vehicle, count(*) FROM drivers d
LEFT JOIN trips t ON t.driver_id = d.id AND t.started >= '2025-12-01'
WHERE t.id IS NULL GROUP BY d.vehicle;
-- trips_a_rider
SELECT n, count(*) FROM (SELECT rider_id, count(*) AS n FROM trips GROUP BY rider_id)
GROUP BY n ORDER BY n LIMIT 30;
-- monthly_active
SELECT strftime('%Y-%m', started) AS month, count(DISTINCT rider_id), count(DISTINCT driver_id)
FROM trips GROUP BY month ORDER BY month;
-- cohorts
WITH firsts AS (SELECT rider_id, min(started) AS first FROM trips GROUP BY rider_id)
SELECT strftime('%Y-%m', first) AS cohort, strftime('%Y-%m', started) AS month,
       count(DISTINCT t.rider_id)
FROM trips t JOIN firsts f ON f.rider_id = t.rider_id GROUP BY cohort, month ORDER BY cohort, month;
-- month_on_month
WITH months AS (SELECT strftime('%Y-%m', started) AS month, sum(fare) AS total FROM trips GROUP BY 1)
SELECT month, total, total / lag(total) OVER (ORDER BY month) - 1 FROM months ORDER BY month;
-- share_of_total
SELECT borough, payment, 100.0 * count(*) / sum(count(*)) OVER (PARTITION BY borough)
FROM trips JOIN zones ON zones.id = from_zone GROUP BY borough, payment;
-- latest_of_each
SELECT status, count(*) FROM (
  SELECT status, row_number() OVER (PARTITION BY rider_id ORDER BY started DESC, id DESC) AS n
  FROM trips) WHERE n = 1 GROUP BY status;
-- idle_time
SELECT avg(gap), max(gap) FROM (
  SELECT unixepoch(started) - unixepoch(lag(ended) OVER (PARTITION BY driver_id ORDER BY id)) AS gap
  FROM trips) WHERE gap BETWEEN 0 AND 86400;
-- deciles
SELECT decile, min(fare), max(fare) FROM (
  SELECT fare, ntile(10) OVER (ORDER BY fare) AS decile FROM trips) GROUP BY decile ORDER BY decile;
-- median_by_offset
SELECT fare FROM trips ORDER BY fare LIMIT 1 OFFSET (SELECT count(*) / 2 FROM trips);
-- above_zone_mean
SELECT count(*) FROM trips t
JOIN (SELECT from_zone, avg(fare) AS mean FROM trips GROUP BY from_zone) z USING (from_zone)
WHERE t.fare > 3 * z.mean;
-- correlated_count
SELECT id, name, (SELECT count(*) FROM trips WHERE to_zone = zones.id AND status = 'cancelled')
FROM zones WHERE airport = 1 ORDER BY id;
-- lapsed
SELECT tier, count(*) FROM riders r
WHERE EXISTS (SELECT 1 FROM trips WHERE rider_id = r.id AND started < '2025-04-01')
  AND NOT EXISTS (SELECT 1 FROM trips WHERE rider_id = r.id AND started >= '2025-10-01')
GROUP BY tier;
-- never_cash
SELECT count(*) FROM riders WHERE id NOT IN (SELECT rider_id FROM trips WHERE payment = 'cash');
-- both_airports
SELECT count(*) FROM (
  SELECT rider_id FROM trips WHERE to_zone = 1 INTERSECT SELECT rider_id FROM trips WHERE to_zone = 51);
-- zone_traffic
SELECT zone, sum(leaving), sum(arriving) FROM (
  SELECT from_zone AS zone, 1 AS leaving, 0 AS arriving FROM trips
  UNION ALL SELECT to_zone, 0, 1 FROM trips) GROUP BY zone ORDER BY zone;
-- pivot
SELECT passengers, count(*) FILTER (WHERE payment = 'card'), count(*) FILTER (WHERE payment = 'cash'),
       sum(CASE WHEN status = 'cancelled' THEN 1 ELSE 0 END), avg(CASE WHEN stars > 0 THEN stars END)
FROM trips GROUP BY passengers ORDER BY passengers;
-- distance_bands
SELECT CASE WHEN km < 2 THEN 'short' WHEN km < 10 THEN 'middle' ELSE 'long' END AS band,
       count(*), avg(fare / nullif(km, 0))
FROM trips GROUP BY band;
-- fare_histogram
SELECT round(fare / 5) * 5 AS bucket, count(*) FROM trips GROUP BY bucket ORDER BY bucket;
-- regression
SELECT (avg(km * fare) - avg(km) * avg(fare)) / (avg(km * km) - avg(km) * avg(km)),
       sqrt(avg(fare * fare) - avg(fare) * avg(fare)), exp(avg(ln(fare)))
FROM trips;
-- complaints
SELECT d.vehicle, count(*) FROM trips t JOIN drivers d ON d.id = t.driver_id
WHERE lower(remark) LIKE '%late%' OR lower(remark) LIKE '%rude%' GROUP BY d.vehicle;
-- mail_domains
SELECT substr(email, instr(email, '@') + 1) AS domain, count(*), sum(fare)
FROM trips JOIN riders ON riders.id = rider_id GROUP BY domain;
-- age_groups
SELECT (2025 - birth_year) / 10 * 10 AS age, tier, count(*), avg(coalesce(tip, 0))
FROM riders r JOIN trips t ON t.rider_id = r.id GROUP BY age, tier ORDER BY age, tier;
-- promo_kinds
SELECT coalesce(upper(substr(promo, 1, 4)), 'none') AS kind, count(*), count(DISTINCT promo)
FROM trips GROUP BY kind;
-- duplicates
SELECT count(*), sum(n) FROM (
  SELECT count(*) AS n FROM trips GROUP BY rider_id, date(started), to_zone HAVING count(*) > 1);
-- regulars
SELECT rider_id, driver_id, count(*) AS n FROM trips GROUP BY rider_id, driver_id
HAVING count(*) > 1 ORDER BY n DESC, rider_id, driver_id LIMIT 10;
-- return_trips
SELECT count(*) FROM trips a JOIN trips b
  ON b.rider_id = a.rider_id AND b.from_zone = a.to_zone AND b.to_zone = a.from_zone AND b.id > a.id
WHERE a.started >= '2025-12-01';
-- distinct_kinds
SELECT DISTINCT payment, status, passengers FROM trips ORDER BY 1, 2, 3;
-- dearest
SELECT * FROM trips ORDER BY fare DESC, id LIMIT 20;
-- page
SELECT t.id, t.started, r.email, d.name, t.fare
FROM trips t JOIN riders r ON r.id = t.rider_id JOIN drivers d ON d.id = t.driver_id
WHERE t.stars = 1 ORDER BY t.started DESC, t.id LIMIT 50 OFFSET 100;
-- export_week
SELECT id, started, km, fare, payment FROM trips
WHERE started >= '2025-06-01' AND started < '2025-06-08' ORDER BY id;
-- one_rider
SELECT count(*), sum(fare) FROM trips WHERE rider_id = 77;
-- one_driver
SELECT date(started) AS day, count(*), sum(fare) FROM trips WHERE driver_id = 7 GROUP BY day ORDER BY day;
-- best_of_each_borough
SELECT borough, name, total FROM (
  SELECT z.borough, d.name, sum(fare) AS total,
         rank() OVER (PARTITION BY z.borough ORDER BY sum(fare) DESC) AS place
  FROM trips t JOIN drivers d ON d.id = t.driver_id JOIN zones z ON z.id = d.home_zone
  GROUP BY z.borough, d.id, d.name) WHERE place <= 3 ORDER BY borough, total DESC;
-- new_drivers
SELECT count(*), avg(stars) FROM trips t JOIN drivers d ON d.id = t.driver_id
WHERE julianday(t.started) - julianday(d.joined) BETWEEN 0 AND 30;
