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
-- weekly_sevens
SELECT day, n, avg(n) OVER (ORDER BY day ROWS 6 PRECEDING) FROM (
  SELECT substr(CAST(started AS TEXT), 1, 10) AS day, count(*) AS n FROM trips GROUP BY 1) ORDER BY day;
-- this_quarter
SELECT payment, count(*), sum(fare) FROM trips
WHERE date(started) BETWEEN '2025-04-01' AND '2025-06-30' GROUP BY payment;
-- riders_with_counts
SELECT r.id, r.email, count(t.id) AS n, coalesce(sum(t.fare), 0) AS spent
FROM riders r LEFT JOIN trips t ON t.rider_id = r.id GROUP BY r.id, r.email ORDER BY spent DESC, r.id LIMIT 25;
-- zones_with_counts
SELECT z.name, count(t.id), max(t.fare) FROM zones z
LEFT JOIN trips t ON t.from_zone = z.id AND t.status = 'disputed' GROUP BY z.name ORDER BY z.name;
-- dearest_of_each
SELECT t.driver_id, t.id, t.fare FROM trips t
WHERE t.fare = (SELECT max(fare) FROM trips WHERE driver_id = t.driver_id) ORDER BY t.fare DESC, t.id LIMIT 10;
-- first_trip_back
SELECT t.payment, count(*) FROM trips t
JOIN (SELECT min(id) AS id FROM trips GROUP BY rider_id) f ON f.id = t.id GROUP BY t.payment;
-- pairs_in
SELECT count(*) FROM trips WHERE (rider_id, fare) IN (SELECT rider_id, max(fare) FROM trips GROUP BY rider_id);
-- chosen_riders
SELECT count(*), avg(fare) FROM trips WHERE rider_id IN (SELECT id FROM riders WHERE tier = 'business');
-- or_of_keys
SELECT count(*), sum(fare) FROM trips WHERE rider_id < 1000 OR driver_id < 100;
-- wide_key_range
SELECT status, count(*) FROM trips WHERE rider_id BETWEEN 1000 AND 200000 GROUP BY status;
-- last_tenth
SELECT payment, avg(fare) FROM trips WHERE id > (SELECT max(id) * 9 / 10 FROM trips) GROUP BY payment;
-- distinct_riders
SELECT count(DISTINCT rider_id) FROM trips WHERE stars = 5;
-- distinct_routes
SELECT count(*) FROM (SELECT DISTINCT from_zone, to_zone, payment FROM trips);
-- route_labels
SELECT from_zone || '>' || to_zone AS route, count(*) AS n FROM trips GROUP BY route ORDER BY n DESC, route LIMIT 10;
-- unordered_pairs
SELECT CASE WHEN from_zone < to_zone THEN from_zone ELSE to_zone END AS a,
       CASE WHEN from_zone < to_zone THEN to_zone ELSE from_zone END AS b, sum(km) AS total
FROM trips GROUP BY a, b ORDER BY total DESC, a, b LIMIT 10;
-- subtotals
SELECT payment, status, sum(fare) FROM trips GROUP BY payment, status
UNION ALL SELECT payment, NULL, sum(fare) FROM trips GROUP BY payment
UNION ALL SELECT NULL, NULL, sum(fare) FROM trips;
-- ledger
SELECT kind, count(*), sum(amount) FROM (
  SELECT 'fare' AS kind, fare AS amount FROM trips WHERE status = 'done'
  UNION ALL SELECT 'refund', -fare FROM trips WHERE status = 'disputed') GROUP BY kind;
-- only_one_way
SELECT count(*) FROM (SELECT rider_id FROM trips WHERE payment = 'card'
  EXCEPT SELECT rider_id FROM trips WHERE payment = 'cash');
-- calendar
WITH RECURSIVE hours(h) AS (SELECT 0 UNION ALL SELECT h + 1 FROM hours WHERE h < 23)
SELECT h, count(t.id) FROM hours LEFT JOIN trips t ON CAST(strftime('%H', t.started) AS INTEGER) = h
GROUP BY h ORDER BY h;
-- tariff_bands
WITH bands(low, high) AS (VALUES (0, 5), (5, 10), (10, 20), (20, 50), (50, 1000))
SELECT low, count(*), avg(tip) FROM bands JOIN trips ON fare >= low AND fare < high GROUP BY low ORDER BY low;
-- pareto
SELECT count(*) FROM (
  SELECT sum(spent) OVER (ORDER BY spent DESC, rider_id) / sum(spent) OVER () AS share
  FROM (SELECT rider_id, sum(passengers) * 1.0 AS spent FROM trips GROUP BY rider_id)) WHERE share <= 0.8;
-- outliers
SELECT count(*) FROM (SELECT fare, avg(fare) OVER (PARTITION BY from_zone) AS mean FROM trips)
WHERE fare > 4 * mean;
-- streaks
SELECT max(n) FROM (SELECT count(*) AS n FROM (
  SELECT driver_id, stars, row_number() OVER (PARTITION BY driver_id ORDER BY id)
       - row_number() OVER (PARTITION BY driver_id, stars ORDER BY id) AS run FROM trips)
  WHERE stars = 5 GROUP BY driver_id, run);
-- upper_fares
SELECT payment, min(fare) FROM (
  SELECT payment, fare, percent_rank() OVER (PARTITION BY payment ORDER BY fare) AS p FROM trips)
WHERE p >= 0.95 GROUP BY payment;
-- common_remarks
SELECT remark, count(*) AS n FROM trips WHERE remark IS NOT NULL GROUP BY remark ORDER BY n DESC, remark LIMIT 10;
-- remark_lengths
SELECT length(remark) - length(replace(remark, 'e', '')) AS n, count(*), avg(stars) FROM trips GROUP BY n ORDER BY n;
-- gaps
SELECT count(*) - count(tip), count(*) - count(promo), count(*) - count(stars), count(*) - count(remark),
       count(DISTINCT payment), count(DISTINCT from_zone), count(DISTINCT fare) FROM trips;
-- orphans
SELECT count(*) FROM trips t LEFT JOIN drivers d ON d.id = t.driver_id WHERE d.id IS NULL;
-- home_ground
SELECT z.borough, avg(CASE WHEN h.borough = z.borough THEN 1.0 ELSE 0 END)
FROM trips t JOIN drivers d ON d.id = t.driver_id JOIN zones h ON h.id = d.home_zone
JOIN zones z ON z.id = t.from_zone JOIN riders r ON r.id = t.rider_id WHERE r.tier <> 'basic' GROUP BY z.borough;
-- looked_up_names
SELECT (SELECT borough FROM zones WHERE id = from_zone) AS borough, sum(fare) FROM trips GROUP BY 1;
-- latest
SELECT id, started, fare FROM trips WHERE status = 'disputed' ORDER BY started DESC, id LIMIT 10;
-- one_in_a_hundred
SELECT id, km, fare, tip FROM trips WHERE id % 100 = 7;
-- all_riders
SELECT rider_id, count(*), sum(fare), max(km) FROM trips GROUP BY rider_id;
-- loyal
SELECT count(*) FROM (SELECT rider_id FROM trips GROUP BY rider_id
  HAVING count(DISTINCT strftime('%m', started)) >= 10 AND avg(stars) > 4);
-- tip_rates
SELECT CAST(floor(100 * tip / fare) AS INTEGER) AS rate, count(*) FROM trips WHERE tip > 0 GROUP BY rate ORDER BY rate;
-- overnight
SELECT count(*) FROM trips WHERE date(started) <> date(ended);
