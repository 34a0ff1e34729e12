"""SQL that the engine runs well, in place of calls of Django's Python functions for each row."""

import functools
from typing import Any

from django.db.backends.sqlite3 import operations
from django.db.models import StdDev, Variance

from .zones import whole_since

Compiled = tuple[str, Any]  # SQL and its parameters

# By its minutes, the start of the span that holds the time @. A date alone stays as it is.
_QUARTER = "SUBSTR('00153045', CAST(SUBSTR(@, 15, 2) AS INTEGER) / 15 * 2 + 1, 2)"
_SPAN_STARTS = {
    minutes: f"RTRIM(REPLACE(SUBSTR(@, 1, {length}) || '|', ':|', {rest}), '|')"
    for minutes, length, rest in (
        (1, 17, "':00'"),
        (15, 14, f"':' || {_QUARTER} || ':00'"),
        (60, 14, "':00:00'"),
    )
}


def compile_spread(node: Any, compiler: Any) -> Compiled:
    """A deviation or a variance, from Sieve's deviation of a sample."""
    parts = {
        name: node.as_sql(compiler, compiler.connection, function=function)
        for name, function in (("s", "sieve_stddev"), ("n", "COUNT"))
    }
    formula = {
        "STDDEV_SAMP": "s",
        "VAR_SAMP": "POWER( s , 2)",
        "STDDEV_POP": "CASE n WHEN 1 THEN 0.0 ELSE s * SQRT(1 - 1.0 / n ) END",
        "VAR_POP": "CASE n WHEN 1 THEN 0.0 ELSE POWER( s , 2) * (1 - 1.0 / n ) END",
    }[node.function]
    words = [parts.get(word, (word, ())) for word in formula.split()]
    return f"({' '.join(sql for sql, _ in words)})", [each for _, some in words for each in some]


class Compiler:
    """Goes before each of Django's compilers."""

    def compile(self, node: Any) -> Any:
        if type(node) in (StdDev, Variance):
            return compile_spread(node, self)
        return super().compile(node)  # type: ignore[misc]


@functools.cache
def _extended(compiler: type) -> type:
    return type(compiler.__name__, (Compiler, compiler), {})


class DatabaseOperations(operations.DatabaseOperations):
    def compiler(self, compiler_name: str) -> type:
        return _extended(super().compiler(compiler_name))

    def _coarsen(self, sql: str, params: Any, lookup_type: str, tzname: str | None) -> Compiled:
        """Drops the part of a time that cannot matter. The engine calls a function once for each
        distinct result."""
        zone, own_zone = self._convert_tznames_to_sql(tzname)
        spans = {"second": (), "minute": (1,)}.get(lookup_type.lower(), (60, 15))
        for minutes in spans:
            if zone == own_zone:
                formula = _SPAN_STARTS[minutes]
            elif own_zone == "UTC" and zone and (year := whole_since(zone, minutes)):
                formula = f"IIF(SUBSTR(@, 1, 4) >= '{year}', {_SPAN_STARTS[minutes]}, @)"
            else:
                continue
            return formula.replace("@", sql), tuple(params) * formula.count("@")
        return sql, params

    def datetime_cast_date_sql(self, sql: str, params: Any, tzname: str | None) -> Any:
        return super().datetime_cast_date_sql(*self._coarsen(sql, params, "day", tzname), tzname)

    def datetime_extract_sql(
        self, lookup_type: str, sql: str, params: Any, tzname: str | None
    ) -> Any:
        coarse = self._coarsen(sql, params, lookup_type, tzname)
        return super().datetime_extract_sql(lookup_type, *coarse, tzname)

    def datetime_trunc_sql(
        self, lookup_type: str, sql: str, params: Any, tzname: str | None
    ) -> Any:
        coarse = self._coarsen(sql, params, lookup_type, tzname)
        return super().datetime_trunc_sql(lookup_type, *coarse, tzname)

    def date_trunc_sql(
        self, lookup_type: str, sql: str, params: Any, tzname: str | None = None
    ) -> Any:
        coarse = self._coarsen(sql, params, lookup_type, tzname)
        return super().date_trunc_sql(lookup_type, *coarse, tzname)
