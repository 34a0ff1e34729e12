"""Random statements around exact SELECTs: windows, gathered aggregates, compounds, joins and sorts.

Each is a format string with {0} and perhaps {1}, whose columns are c0, c1 and so on. Its set of
rows is the same in whatever order those give theirs: anything that depends on an order gets one of
all the columns, under which rows that tie are the same.
"""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from random import Random

from .domains import weighted

DIRECTIONS = ["", "", " DESC", " DESC", " NULLS LAST", " DESC NULLS FIRST"]
JOINS = ("JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "FULL JOIN")
COMPOUNDS = ["UNION ALL", "UNION", "EXCEPT", "INTERSECT"]
BOUNDS = [
    "UNBOUNDED PRECEDING",
    "{} PRECEDING",
    "CURRENT ROW",
    "{} FOLLOWING",
    "UNBOUNDED FOLLOWING",
]
EXCLUSIONS = ["NO OTHERS", "CURRENT ROW", "GROUP", "TIES"]


def _sqlite_has(call: str) -> bool:
    with closing(sqlite3.connect(":memory:")) as connection:
        try:
            connection.execute(f"SELECT {call}")
        except sqlite3.OperationalError:
            return False
    return True


HAS_ORDERED_AGGREGATES = _sqlite_has("string_agg(1, 2 ORDER BY 3)")
HAS_PERCENTILES = _sqlite_has("percentile(1, 2)")


class Steps:
    def __init__(self, rng: Random, width: int) -> None:
        self.rng = rng
        self.columns = [f"c{i}" for i in range(width)]

    def _column(self, table: str = "") -> str:
        return table + self.rng.choice(self.columns)

    def _small(self, table: str = "") -> str:
        """An integer whose sums are exact."""
        return self.rng.choice(["({} % 1000)", "({} % 7)", "length({})"]).format(
            self._column(table)
        )

    def _key(self) -> str:
        """The remainder of '5.0' is a real, and an order of rows would pick it or the integer."""
        return self.rng.choice([self._column(), f"CAST({self._small()} AS INTEGER)"])

    def _test(self, table: str = "") -> str:
        form = self.rng.choice(
            [
                "{} IS NOT NULL",
                "{} > {}",
                "{} <= {}",
                "{} = {}",
                "{} IN ({}, 0, 'a')",
                "{} % 3 <> {}",
            ]
        )
        return form.format(self._column(table), self.rng.choice([0, 1, 2, 5, 100]))

    def _total_order(self, table: str = "") -> str:
        columns = self.rng.sample(self.columns, len(self.columns))
        return ", ".join(table + column + self.rng.choice(DIRECTIONS) for column in columns)

    def _limit(self) -> str:
        offset = f" OFFSET {self.rng.randint(0, 5)}" if self.rng.random() < 0.3 else ""
        return f" LIMIT {self.rng.choice([0, 1, 3, 10, 100, -1])}{offset}"

    def _frame(self, unit: str) -> str:
        start = self.rng.randint(0, 3)
        end = self.rng.randint(max(start, 1), 4)
        offsets = [0, 1, 1, 2, 5, *([0.5, 100] if unit == "RANGE" else [])]
        first, last = (BOUNDS[i].format(self.rng.choice(offsets)) for i in (start, end))
        exclusion = f" EXCLUDE {self.rng.choice(EXCLUSIONS)}" if self.rng.random() < 0.2 else ""
        return f"{unit} BETWEEN {first} AND {last}{exclusion}"

    def _partition(self) -> str:
        return self.rng.choice(
            ["", f"PARTITION BY {self._column()} ", f"PARTITION BY {self._small()} "]
        )

    def _filter(self) -> str:
        return f" FILTER (WHERE {self._test()})" if self.rng.random() < 0.15 else ""

    def _aggregate(self) -> str:
        call = self.rng.choice(
            [
                "count(*)",
                f"count({self._column()})",
                f"{self.rng.choice(['sum', 'avg', 'total'])}({self._small()})",
                f"{self.rng.choice(['min', 'max'])}({self._column()})",
            ]
        )
        return call + self._filter()

    def _call_over_peers(self) -> str:
        unit = self.rng.choice(["", "RANGE", "GROUPS"])
        key = self._small() if unit == "RANGE" else self._column()
        window = f"{self._partition()}ORDER BY {key}{self.rng.choice(DIRECTIONS)}"
        if unit:
            return f"{self._aggregate()} OVER ({window} {self._frame(unit)})"
        ranks = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()", self._aggregate()]
        return f"{self.rng.choice(ranks)} OVER ({window})"

    def _call_over_rows(self) -> str:
        """It extends the window w, and so do all that tell rows that tie apart."""
        column, number = self._column(), self.rng.randint(1, 4)
        reach = self.rng.choice([number, "UNBOUNDED"])
        return self.rng.choice(
            [
                "row_number() OVER w",
                f"ntile({number}) OVER w",
                f"lag({column}) OVER w",
                f"lead({column}, {number - 1}, {self._column()}) OVER w",
                f"lag({column}, {number}, 'none') OVER w",
                f"sum({self._small()} * 0.1) OVER (w ROWS {reach} PRECEDING)",
                f"first_value({column}) OVER (w {self._frame('ROWS')})",
                f"last_value({column}) OVER (w {self._frame(self.rng.choice(['ROWS', 'GROUPS']))})",
                f"nth_value({column}, {number}) OVER (w {self._frame('ROWS')})",
                f"{self._aggregate()} OVER (w {self._frame('ROWS')})",
            ]
        )

    def _windows(self) -> str:
        calls = [self._call_over_peers() for _ in range(self.rng.randint(0, 2))]
        if not calls or self.rng.random() < 0.6:
            calls += [self._call_over_rows() for _ in range(self.rng.randint(1, 2))]
        if self.rng.random() < 0.3:
            calls[-1] = f"coalesce({calls[-1]}, 0) - {self._small()}"
        named = ", ".join(f"{call} AS w{i}" for i, call in enumerate(calls))
        window = f"{self._partition()}ORDER BY {self._total_order()}"
        select = f"SELECT *, {named} FROM ({{0}}) WINDOW w AS ({window})"
        return self.rng.choice(
            [select, select, f"SELECT * FROM ({select}) WHERE w0 <= 2 AND {self._test()}"]
        )

    def _gathered(self) -> str:
        """group_concat() takes the order of a subquery."""
        key = self._key()
        text = (
            f"group_concat(coalesce({self._column()}, 'x') || '.'{self.rng.choice(['', ', 1.5'])})"
        )
        source = f"(SELECT * FROM ({{0}}) ORDER BY {self._total_order()} LIMIT 100000)"
        having = self.rng.choice(["", "", " HAVING length(t) > 6"])
        grouping = self.rng.choice([(f"{key}, ", f" GROUP BY 1{having}"), ("", "")])
        return (
            f"SELECT {grouping[0]}{text}{self._filter()} AS t, count(*) FROM {source}{grouping[1]}"
        )

    def _leaders(self) -> str:
        order = self.rng.choice([self._total_order(), self._column() + self.rng.choice(DIRECTIONS)])
        call = self.rng.choice(
            ["rank", "row_number" if order.count("c") >= len(self.columns) else "rank"]
        )
        test = self.rng.choice(["n <= {}", "n < {}", "n = {}", "{} >= n", "n BETWEEN 2 AND {}"])
        numbered = (
            f"SELECT *, {call}() OVER ({self._partition()}ORDER BY {order}) AS n FROM ({{0}})"
        )
        return f"SELECT * FROM ({numbered}) WHERE {test.format(self.rng.randint(1, 4))}"

    def _statistic(self) -> str:
        x, y = (f"CAST({self._small()} AS INTEGER)" for _ in range(2))
        calls = [
            f"sieve_median({x})",
            f"sieve_mode({x})",
            f"round(10 + 3.14159265 * sieve_corr({x}, {y}), 5)",
            f"sieve_arg_{self.rng.choice(['min', 'max'])}({x} * 2, {x})",
        ]
        if HAS_ORDERED_AGGREGATES:
            text = f"coalesce({self._column()}, 'x') || '.'"
            calls += [
                f"{call} ORDER BY {self._total_order()}){self._filter()}"
                for call in (f"group_concat({text}", f"string_agg({text}, '/'")
            ]
        if HAS_PERCENTILES:
            share = self.rng.choice([0, 0.25, 0.5, 0.9, 1])
            calls += [f"median({x})", f"percentile({x}, {share * 100})"]
            calls += [f"percentile_{way}({x}, {share})" for way in ("cont", "disc")]
        return self.rng.choice(calls)

    def _statistics(self) -> str:
        calls = ", ".join(self._statistic() for _ in range(self.rng.randint(1, 2)))
        key = self._key()
        return self.rng.choice(
            [f"SELECT {key}, {calls} FROM ({{0}}) GROUP BY 1", f"SELECT {calls} FROM ({{0}})"]
        )

    def _inner_aggregate(self) -> str:
        small, column = self._small("b."), self._column("b.")
        calls = ["count(*)", f"count({column})", f"min({column})", f"max({column})"]
        return self.rng.choice([*calls, f"sum({small})", f"avg({small} * {self._small('a.')})"])

    def _correlated(self) -> str:
        def comparison(operator: str) -> str:
            return f"{self._column('b.')} {operator} {self._column('a.')}"

        unequal = comparison(self.rng.choice(["<", "<=", ">", ">=", "<>"]))
        where = self.rng.choice([comparison("="), unequal, f"{comparison('=')} AND {unequal}"])
        rows = f"FROM b WHERE {where}"
        first = f"SELECT {self._column('b.')} {rows} ORDER BY {self._total_order('b.')} LIMIT 1"
        select = self.rng.choice(
            [
                f"SELECT *, ({first}) FROM a",
                f"SELECT *, ({first} OFFSET {self.rng.randint(0, 2)}) FROM a",
                f"SELECT *, (SELECT {self._inner_aggregate()} {rows}) FROM a",
                f"SELECT * FROM a WHERE {self.rng.choice(['', 'NOT '])}EXISTS (SELECT 1 {rows})",
                f"SELECT * FROM a WHERE {self._small('a.')}"
                f" > (SELECT max({self._small('b.')}) {rows})",
            ]
        )
        return f"WITH a AS ({{0}}), b AS ({{1}}) {select}"

    def _sorted(self) -> str:
        first = f"SELECT * FROM ({{0}}) ORDER BY {self._total_order()}{self._limit()}"
        counts = f"SELECT DISTINCT count(*) FROM ({{0}}) GROUP BY {self._column()}"
        order = f"ORDER BY {self._total_order()}{self._limit()}"
        return self.rng.choice(
            [
                f"SELECT * FROM ({first}) WHERE {self._test()}",
                f"SELECT {self._column()}, {self._aggregate()} FROM ({first}) GROUP BY 1",
                f"SELECT count(*) FROM ({counts})",
                f"SELECT * FROM ({{0}}) WHERE {self._test()} {order}",
            ]
        )

    def _shared(self) -> str:
        column = self._column()
        return self.rng.choice(
            [
                f"WITH q AS ({{0}}) SELECT count(*), sum({self._small('b.')}) FROM q AS a "
                f"JOIN q AS b ON a.{column} = b.{column} WHERE {self._test('a.')}",
                f"WITH q AS ({{0}}) SELECT * FROM q AS a WHERE {self._small('a.')} >= "
                f"(SELECT avg({self._small('b.')}) FROM q AS b WHERE b.{column} = a.{column})",
                f"WITH q AS ({{0}}) SELECT * FROM q WHERE {column} IN "
                f"(SELECT {column} FROM q WHERE {self._test()})",
            ]
        )

    def _compound(self) -> str:
        """Without affinities the parts agree on them, and SQLite's versions agree on the rows."""
        plain = ", ".join(f"+{column} AS {column}" for column in self.columns)
        parts = [f"SELECT {plain} FROM ({{{i}}})" for i in (0, 1, 0)]
        compound = f"{parts[0]} {self.rng.choice(COMPOUNDS)} {parts[1]}"
        if self.rng.random() < 0.3:
            compound += f" {self.rng.choice(COMPOUNDS)} {parts[2]} WHERE {self._test()}"
        if self.rng.random() < 0.25:  # As ROLLUP is written out.
            fewer = ", ".join(self.rng.choice([column, "NULL"]) for column in self.columns)
            compound = f"SELECT * FROM ({{0}}) UNION ALL SELECT {fewer} FROM ({{0}})"
        return self.rng.choice(
            [
                f"{compound} ORDER BY {self._total_order()}{self._limit()}",
                f"SELECT * FROM ({compound}) WHERE {self._test()}",
                f"SELECT {self._column()}, {self._aggregate()} FROM ({compound}) GROUP BY 1",
            ]
        )

    def _joined(self) -> str:
        join = self.rng.choice(JOINS)
        condition = f"{self._column('a.')} = {self._column('b.')}"
        if self.rng.random() < 0.3:
            condition += f" AND {self._test(self.rng.choice(['a.', 'b.']))}"
        if self.rng.random() < 0.25:
            return self._joined_by_name(join)
        where = self.rng.choice(["", f" WHERE {self._test(self.rng.choice(['a.', 'b.']))}"])
        results = self.rng.choice(["*", f"count(*), count(a.c0), sum({self._small('b.')})"])
        select = f"SELECT {results} FROM a {join} b ON {condition}{where}"
        return f"WITH a AS ({{0}}), b AS ({{1}}) {select}"

    def _joined_by_name(self, join: str) -> str:
        key = self._column()
        joined = f"a {join} b USING ({key})"
        if self.rng.random() < 0.25:
            joined += f" {self.rng.choice(JOINS)} (SELECT {key} FROM b) AS c USING ({key})"
        test = self.rng.choice(["IS NOT NULL", "> 2", "<> '1'", "IN (0, 1, 'a')", f"= b.{key}"])
        where = self.rng.choice(["", f" WHERE {key} {test}", f" WHERE {self._test('b.')}"])
        results = self.rng.choice(["*", "a.*", f"{key}, a.c0", f"count({key}), count(b.{key})"])
        return f"WITH a AS ({{0}}), b AS ({{1}}) SELECT {results} FROM {joined}{where}"

    def around(self, count: int) -> str:
        """A statement around one SELECT or two."""
        one = [
            (5, self._windows),
            (1, self._leaders),
            (1.5, self._gathered),
            (1.5, self._statistics),
        ]
        one += [(2, self._sorted), (2, self._shared)]
        two = [(1, self._compound), (1, self._joined), (1, self._correlated)]
        make: Callable[[], str] = weighted(self.rng, *(one if count == 1 else two))
        return make()
