-- A ride service's year, with the keys and indexes that its application would have.
CREATE TABLE zones(id INTEGER PRIMARY KEY, name TEXT, borough TEXT, airport INTEGER);
CREATE TABLE drivers(
  id INTEGER PRIMARY KEY, name TEXT, home_zone INTEGER, vehicle TEXT, joined DATE, rating DOUBLE);
CREATE TABLE riders(id INTEGER PRIMARY KEY, email TEXT, tier TEXT, birth_year INTEGER);
CREATE TABLE trips(
  id INTEGER PRIMARY KEY, rider_id INTEGER, driver_id INTEGER, from_zone INTEGER, to_zone INTEGER,
  started TIMESTAMP, ended TIMESTAMP, km DOUBLE, fare DOUBLE, tip DOUBLE, passengers INTEGER,
  payment TEXT, status TEXT, promo TEXT, stars INTEGER, remark TEXT);
CREATE INDEX trips_by_rider ON trips(rider_id);
