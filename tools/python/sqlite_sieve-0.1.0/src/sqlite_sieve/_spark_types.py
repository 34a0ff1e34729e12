"""Spark's types as SQLite's values, and back.

Spark does the converting, since only it knows the session's time zone and its own rounding. What
crosses to Python is what Sieve's Arrow import reads as wanted, and what comes back is a number,
bytes or text.
"""

from contextlib import suppress

from pyspark.sql import Column, DataFrame, functions, types
from pyspark.sql.types import DataType, StructField, StructType

_PRIMITIVE = (
    types.BooleanType,
    types.IntegralType,
    types.FloatType,
    types.DoubleType,
    types.BinaryType,
)
_TEXT = (types.StringType, types.CharType, types.VarcharType)
_CALENDAR = ("date", "time", "timestamp", "timestamp_ntz")  # by name: PySpark 4.0 lacks TIME

_DIGITS_OF_A_REAL = 15
_SECONDS = types.DecimalType(19, 6)
_MICROSECONDS_A_DAY = 86_400_000_000

# Ends the text of a time that the clock shows for the second time, after it was put back. SQLite's
# date functions skip it, and the two instants stay two values.
_REPEATED = " "


def named(name: str) -> Column:
    return functions.col("`" + name.replace("`", "``") + "`")


def is_calendar(kind: DataType) -> bool:
    return kind.simpleString().partition("(")[0] in _CALENDAR


def _failure(message: str, value: Column) -> Column:
    """Fails the job unless the value is null. The message has a place for it."""
    before, _, after = message.rpartition("{}")
    text = functions.concat(functions.lit(before), value.cast("string"), functions.lit(after))
    return functions.when(value.isNotNull(), functions.raise_error(text))


def _wall_clock(instant: Column) -> Column:
    """The same text as Sieve makes of a timestamp without a zone."""
    clock = instant.cast("timestamp_ntz")
    text = functions.date_format(instant, "yyyy-MM-dd HH:mm:ss.SSSSSS")
    return functions.concat(
        functions.regexp_replace(text, r"(\.000)?000$", ""),
        functions.when(clock.cast("timestamp") == instant, "").otherwise(_REPEATED),
    )


def _instant(text: Column) -> Column:
    """Spark reads a repeated time as the first. The second has the offset of the next day."""
    first = text.try_cast("timestamp")
    clock = first.cast("timestamp_ntz")
    next_day = (clock + functions.expr("INTERVAL 1 DAY")).cast("timestamp")
    second = functions.timestamp_micros(functions.unix_micros(next_day) - _MICROSECONDS_A_DAY)
    repeated = text.endswith(_REPEATED) & (second.cast("timestamp_ntz") == clock)
    return functions.when(repeated, second).otherwise(first)


def _exact_number(name: str, value: Column, kind: types.DecimalType) -> Column:
    if kind.precision <= _DIGITS_OF_A_REAL:
        return value
    exact = value.cast("double").try_cast(kind) == value
    if kind.scale == 0:
        exact |= value.try_cast("long").isNotNull()
    message = (
        f"the column {name} holds {{}}, which has more digits than SQLite's numbers; "
        "cast it to double, to string or to a shorter decimal"
    )
    return functions.when(exact, value).otherwise(_failure(message, value))


def _inward(name: str, value: Column, kind: DataType) -> Column:
    match kind:
        case types.ArrayType(elementType=item):
            return functions.transform(value, lambda v: _inward(name, v, item))
        case types.MapType(keyType=key, valueType=item):
            keyed = functions.transform_keys(value, lambda k, _: _inward(name, k, key))
            return functions.transform_values(keyed, lambda _, v: _inward(name, v, item))
        case StructType():
            fields = [_inward(name, value[f.name], f.dataType).alias(f.name) for f in kind]
            return functions.when(value.isNotNull(), functions.struct(*fields))
        case types.UserDefinedType():
            return _inward(name, functions.unwrap_udt(value), kind.sqlType())
        case types.TimestampType():
            return _wall_clock(value)
        case types.DecimalType():
            return _exact_number(name, value, kind)
        case types.DayTimeIntervalType():
            return _exact_number(name, value.cast("interval second").cast(_SECONDS), _SECONDS)
        case types.YearMonthIntervalType():
            return value.cast("interval month").cast("int")
        case types.VariantType():
            return functions.to_json(value)
        case types.StringType(collation=collation) if collation != "UTF8_BINARY":
            raise TypeError(
                f"the column {name} has the collation {collation}, which SQLite lacks; "
                "collate it as UTF8_BINARY"
            )
    if isinstance(kind, (*_TEXT, types.NullType, types.CalendarIntervalType)):
        return value.cast("string")
    if isinstance(kind, _PRIMITIVE) or is_calendar(kind):
        return value
    raise TypeError(
        f"the column {name} holds {kind.simpleString()}, which SQLite cannot; "
        "convert it to a number, a string or bytes"
    )


def for_sqlite(frame: DataFrame) -> DataFrame:
    """The frame with columns of the same names, in types that Sieve imports."""
    numbered = frame.toDF(*(f"c{i}" for i in range(len(frame.columns))))
    return numbered.select(
        *(
            _inward(field.name, named(f"c{i}"), field.dataType).alias(field.name)
            for i, field in enumerate(frame.schema)
        )
    )


def readable(schema: StructType) -> StructType:
    """The schema with strings for what for_sqlite() refuses, which a query need not read."""

    def stand_in(field: StructField) -> StructField:
        with suppress(TypeError):
            _inward(field.name, named(field.name), field.dataType)
            return field
        return StructField(field.name, types.StringType())

    return StructType([stand_in(field) for field in schema])


def carrier(field: StructField) -> DataType:
    """The type in which a column of a result reaches Spark."""
    kind = field.dataType
    return kind if isinstance(kind, (*_PRIMITIVE, types.NullType)) else types.StringType()


def _member(name: str, members: Column, field: StructField) -> Column:
    text = functions.try_element_at(members, functions.lit(field.name))
    return _parsed(name, text, field.dataType).alias(field.name)


def _try_parse(name: str, text: Column, kind: DataType) -> Column:
    """JSON is read one level at a time, as text, so that no item turns to null unnoticed."""
    match kind:
        case types.ArrayType(elementType=item):
            items = functions.from_json(text, "array<string>")
            return functions.transform(items, lambda v: _parsed(name, v, item))
        case types.MapType(keyType=key, valueType=item):
            members = functions.from_json(text, "map<string, string>")
            keyed = functions.transform_keys(members, lambda k, _: _parsed(name, k, key))
            return functions.transform_values(keyed, lambda _, v: _parsed(name, v, item))
        case StructType():
            members = functions.from_json(text, "map<string, string>")
            fields = [_member(name, members, field) for field in kind]
            return functions.when(members.isNotNull(), functions.struct(*fields))
        case types.TimestampType():
            return _instant(text)
        case types.DayTimeIntervalType():
            return text.try_cast(_SECONDS).try_cast("interval second").cast(kind)
        case types.YearMonthIntervalType():
            return text.try_cast("int").cast("interval month").cast(kind)
        case types.VariantType():
            return functions.try_parse_json(text)
        case types.FloatType() | types.DoubleType():  # from_json() puts infinity in quotes
            return functions.btrim(text, functions.lit('"')).try_cast(kind)
        case types.BinaryType():
            return functions.unhex(text)
        case types.NullType():
            return functions.lit(None)
    castable = (*_PRIMITIVE, *_TEXT, types.DecimalType, types.CalendarIntervalType)
    if isinstance(kind, castable) or is_calendar(kind):
        return text.try_cast(kind)
    raise TypeError(f"the column {name} cannot be {kind.simpleString()}; ask for a string or bytes")


def _parsed(name: str, text: Column, kind: DataType) -> Column:
    message = f"the column {name} holds {{}}, which is no {kind.simpleString()}"
    return functions.coalesce(_try_parse(name, text, kind), _failure(message, text))


def from_carrier(value: Column, field: StructField) -> Column:
    if carrier(field) != field.dataType:
        value = _parsed(field.name, value, field.dataType)
    return value.alias(field.name, metadata=field.metadata)
