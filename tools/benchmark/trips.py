"""A ride service's tables, as they stand in an application's file, and an analyst's questions."""

import duckdb
import pyarrow

from .datasets import Columns, Dataset, Stream, named_queries
from .paths import ROOT

TRIPS_A_SCALE = 3_000_000
PIECE_ROWS = 1 << 17
ZONES = 250

# u(i, k) is row i's k-th random number below 1. Its powers make a few values common.
MACROS = """
CREATE MACRO u(i, k) AS hash(hash(i) // 16 + k) / 2 ** 64;
CREATE MACRO one_of(count, x) AS 1 + floor(count * x)::BIGINT;
CREATE MACRO pick(choices, x) AS choices[one_of(len(choices), x)];
CREATE MACRO word(i, k) AS pick(['driver', 'car', 'was', 'very', 'Late', 'clean', 'friendly', 'not',
  'quick', 'route', 'the', 'music', 'rude', 'great', 'traffic', 'a', 'bit', 'smooth'], u(i, k));
CREATE MACRO km(i) AS round(0.3 - 5 * ln(1 - u(i, 5)), 2);
CREATE MACRO start(i, rows) AS
  TIMESTAMP '2025-01-01' + to_seconds(i * 31535000 // rows + one_of(600, u(i, 6)));
"""
VALUES = {
    "zones": """'Zone ' || i, pick(['North', 'South', 'East', 'West', 'Centre', 'Isles'], u(i, 1)),
        (i % 50 = 1)::INT""",
    "drivers": """'Driver ' || hex(hash(i))[:8], one_of({zones}, u(i, 1)),
        pick(['saloon', 'estate', 'van', 'electric', 'luxury'], u(i, 2) ** 2),
        DATE '2020-01-01' + one_of(2100, u(i, 3))::INT, round(5 - 2 * u(i, 4) ** 3, 2)""",
    "riders": """lower(hex(hash(i))[:10]) || '@'
        || pick(['post.example', 'mail.example', 'work.example', 'uni.example'], u(i, 1) ** 2),
        pick(['basic', 'plus', 'business'], u(i, 2) ** 3), 1945 + one_of(62, u(i, 3) ** 0.5)""",
    "trips": """one_of({riders}, u(i, 1) ** 1.5), one_of({drivers}, u(i, 2) ** 1.3),
        one_of({zones}, u(i, 3) ** 2), one_of({zones}, u(i, 4) ** 2), start(i, {trips}),
        start(i, {trips}) + to_seconds((km(i) * (90 + 150 * u(i, 7)))::BIGINT), km(i),
        round(3 + km(i) * (1.5 + u(i, 8)), 2), if(u(i, 9) < 0.6, round(u(i, 10) * km(i), 2), NULL),
        one_of(5, u(i, 11) ** 4), pick(['card', 'wallet', 'cash', 'account'], u(i, 12) ** 2),
        if(u(i, 13) < 0.93, 'done', pick(['cancelled', 'disputed', 'no show'], u(i, 14) ** 2)),
        if(u(i, 15) < 0.1, pick(['ride', 'xmas', 'FREE'], u(i, 16)) || one_of(900, u(i, 17)), NULL),
        if(u(i, 18) < 0.7, one_of(5, u(i, 19) ** 0.3), NULL),
        if(u(i, 20) < 0.15, concat_ws(' ', word(i, 21), word(i, 22), word(i, 23), word(i, 24),
                                      word(i, 25)), NULL)""",
}

# What makes DuckDB read SQLite's wording of the questions.
AS_SQLITE = """
SET GLOBAL integer_division = true;
SET GLOBAL default_null_order = nulls_first_on_asc_last_on_desc;
CREATE MACRO unixepoch(t) AS epoch_ms(t) // 1000;
CREATE MACRO julianday(t) AS epoch(t) / 86400 + 2440587.5;
"""


class Trips(Dataset):
    name = "trips"

    def __init__(self, scale: float) -> None:
        super().__init__(scale)
        self.queries = named_queries(ROOT / "sql" / self.name)
        trips = round(TRIPS_A_SCALE * scale)
        self.rows = {"zones": ZONES, "drivers": trips // 150 + 10, "riders": trips // 10 + 10}
        self.rows["trips"] = trips

    def stream(self, table: str, columns: Columns) -> Stream:
        rows = self.rows[table]
        values = VALUES[table].format(**self.rows)
        every = ", ".join(self.tables()[table])
        typed = ", ".join(
            f"{n}::{t.replace('TIMESTAMP', 'TIMESTAMP_S')} {n}" for n, t in columns.items()
        )

        def piece(first: int, end: int) -> pyarrow.Table:
            with duckdb.connect(config={"threads": 1}) as db:
                db.execute(MACROS)
                made = f"(SELECT i, {values} FROM range({first}, {end}) r(i)) t({every})"
                return pyarrow.table(db.sql(f"SELECT {typed} FROM {made}"))

        return Stream(
            piece(0, 0).schema,
            lambda first: piece(first, min(first + PIECE_ROWS, rows + 1)).to_batches(),
            range(1, rows + 1, PIECE_ROWS),
        )
