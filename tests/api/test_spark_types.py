"""Every Spark type into a query and out of one, against Spark's own answers."""

import datetime
import zoneinfo

import pyarrow
import pytest

from benchmark.spark_session import start_spark

pyspark = pytest.importorskip("pyspark")

from pyspark.sql import functions  # noqa: E402

from sqlite_sieve.spark import query, query_partitions  # noqa: E402

ZONE = "America/New_York"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.session.timeZone": ZONE,
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.timeType.enabled": "true",
    }
    session = start_spark("local[1]", tmp_path_factory.mktemp("spark"), settings)
    yield session
    session.stop()


def offload(mode):
    return lambda db: db.execute("SELECT sieve_config('offload', ?)", [mode]).fetchall()


def shown(frame):
    """Spark's text for each value, since Python has no class for some. Instants are numbers."""
    columns = [
        functions.unix_micros(name) if kind == "timestamp" else frame[name].cast("string")
        for name, kind in frame.dtypes
    ]
    return [dict(zip(frame.columns, row, strict=True)) for row in frame.select(columns).collect()]


# Two values in Spark's SQL, and the first as SQLite's quote() gives it.
SECOND_HALF_PAST_ONE = "timestamp'2024-11-03 06:30:00Z'"
VALUES = {
    "boolean": ("true", "false", "1"),
    "tinyint": ("-128Y", "127Y", "-128"),
    "smallint": ("-32768S", "32767S", "-32768"),
    "int": ("-2147483648", "2147483647", "-2147483648"),
    "bigint": ("-9223372036854775808L", "9223372036854775807L", "-9223372036854775808"),
    "float": ("0.5F", "3.4028234e38F", "0.5"),
    "double": ("0.1D", "double('-inf')", "0.1"),
    "money": ("-12345678.91BD", "cast(7 AS decimal(10, 2))", "-12345678.91"),
    "whole": ("cast(7 AS decimal(10, 2))", "cast(0 AS decimal(10, 2))", "7"),
    "long_id": ("cast(9007199254740993 AS decimal(38, 0))", "1e30BD", "9007199254740993"),
    "wide": ("cast(0.25 AS decimal(38, 18))", "0.000000000000000001BD", "0.25"),
    "string": ("'ż😀'", "''", "'ż😀'"),
    "char": ("cast('ab' AS char(2))", "cast('cd' AS char(2))", "'ab'"),
    "varchar": ("cast('007' AS varchar(5))", "cast('' AS varchar(5))", "'007'"),
    "binary": ("x'00ff'", "x''", "X'00FF'"),
    "date": ("date'0001-01-01'", "date'+12345-02-28'", "'0001-01-01'"),
    "instant": ("timestamp'2024-07-01 03:00:00.25Z'", "timestamp'0001-01-01 00:00:00.000001'",
                "'2024-06-30 23:00:00.250'"),
    "repeated": (SECOND_HALF_PAST_ONE, "timestamp'2024-11-03 05:30:00Z'", "'2024-11-03 01:30:00 '"),
    "ntz": ("timestamp_ntz'2024-03-10 02:30:00.25'", "timestamp_ntz'9999-12-31 23:59:59.999999'",
            "'2024-03-10 02:30:00.250'"),
    "seconds": ("INTERVAL '1 00:00:01.5' DAY TO SECOND", "INTERVAL '-0.000001' SECOND", "86401.5"),
    "hours": ("INTERVAL '2' HOUR", "INTERVAL '-100' HOUR", "7200"),
    "months": ("INTERVAL '1-2' YEAR TO MONTH", "INTERVAL '-1' MONTH", "14"),
    "years": ("INTERVAL '2' YEAR", "INTERVAL '-1' YEAR", "24"),
    "calendar": ("make_interval(0, 1, 0, 2)", "make_interval(-1)", "'1 months 2 days'"),
    "void": ("NULL", "NULL", "NULL"),
    "array": ("array(1, NULL)", "array()", "'[1,null]'"),
    "map": ("map(1, x'0a')", "map(2, NULL)", """'{"1":"0A"}'"""),
    "struct": (
        f"named_struct('a b', array({SECOND_HALF_PAST_ONE}), 'c', named_struct('d', 1.50BD))",
        "named_struct('a b', NULL, 'c', NULL)",
        """'{"a b":["2024-11-03 01:30:00 "],"c":{"d":1.50}}'""",
    ),
    "leaves": (
        "struct(true AS b, 0.1F AS f, double('inf') AS d, INTERVAL '1' DAY AS i, '\"' AS s)",
        "NULL",
        None,
    ),
    "variant": ("""parse_json('{"a":[1,"x"]}')""", "parse_json('2')", """'{"a":[1,"x"]}'"""),
}  # fmt: skip
if hasattr(pyspark.sql.types, "TimeType"):
    VALUES["time"] = ("time'23:59:59.000001'", "time'00:00:00'", "'23:59:59.000001'")


@pytest.fixture(scope="module")
def every_type(spark):
    """The first values, the second, and nulls."""
    columns = [
        f"CASE id WHEN 0 THEN {first} WHEN 1 THEN {second} END AS `{name}`"
        for name, (first, second, _) in VALUES.items()
    ]
    return spark.range(3, numPartitions=1).selectExpr("id", *columns)


def test_what_sqlite_sees_in_a_frame_and_in_a_dimension(every_type):
    expected = {name: quoted for name, (*_, quoted) in VALUES.items() if quoted}
    columns = ", ".join(f'quote("{name}")' for name in expected)
    sql = " UNION ALL ".join(f"SELECT {columns} FROM {table} WHERE id = 0" for table in "td")
    result = query_partitions(every_type, "t", sql, dimensions={"d": every_type})
    of_frame, of_dimension = result.collect()
    assert dict(zip(expected, of_frame, strict=True)) == expected
    assert of_dimension == of_frame


def test_every_type_comes_back_as_it_was(every_type):
    result = query(every_type, "t", "SELECT * FROM t ORDER BY id", schema=every_type.schema)
    assert result.dtypes == every_type.dtypes
    assert shown(result) == shown(every_type)


@pytest.fixture(scope="module")
def sales(spark):
    """Every half hour of the days on which clocks change in New York and on Lord Howe Island."""
    days = "array(date'2024-03-09', date'2024-04-06', date'2024-10-05', date'2024-11-02')"
    return spark.range(4 * 96, numPartitions=1).selectExpr(
        f"timestamp_micros(unix_date({days}[int(id / 96)]) * 86400000000"
        " + id % 96 * 1800000000 - id % 3 DIV 2) AS ts",
        "cast(id * 1.01 AS decimal(10, 2)) AS price",
    )


@pytest.mark.parametrize(("zone", "mode"), [(ZONE, "always"), ("Australia/Lord_Howe", "auto")])
def test_days_and_hours_are_those_of_the_sessions_zone(spark, sales, zone, mode):
    sql = """SELECT date(ts) AS day, {} AS hour, count(DISTINCT ts) AS instants,
        sum(price) AS total, avg(price) AS mean FROM t GROUP BY 1, 2 ORDER BY 1, 2"""
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        sales.createOrReplaceTempView("t")
        expected = spark.sql(sql.format("hour(ts)"))
        ours = sql.format("strftime('%H', ts)")
        result = query(sales, "t", ours, schema=expected.schema, setup=offload(mode))
        assert shown(result) == shown(expected)
        same = query(sales, "t", "SELECT ts FROM t", schema="ts timestamp")
        assert shown(same) == shown(sales.select("ts"))
    finally:
        spark.conf.set("spark.sql.session.timeZone", ZONE)


def test_instants_of_an_arrow_dimension_meet_the_frames(sales):
    second = datetime.datetime(2024, 11, 3, 1, 30, fold=1, tzinfo=zoneinfo.ZoneInfo(ZONE))
    instants = [second.astimezone(datetime.timezone.utc)]
    events = pyarrow.table({"at": pyarrow.array(instants, pyarrow.timestamp("ns", "Asia/Tokyo"))})
    sql = "SELECT price FROM t JOIN events ON ts = at"
    result = query(sales, "t", sql, dimensions={"events": events}, schema="price decimal(10, 2)")
    expected = sales.where(f"ts = {SECOND_HALF_PAST_ONE}").select("price").collect()
    assert len(expected) == 1
    assert result.collect() == expected


def test_computed_values_take_the_schemas_types(spark):
    cases = {
        "decimal(10, 2)": ("1.005", "cast(1.005D AS decimal(10, 2))"),
        "decimal(4, 1)": ("7", "7.0BD"),
        "float": ("16777217", "float(16777217)"),
        "double": ("9007199254740993", "double(9007199254740993)"),
        "timestamp": ("'2024-03-10 02:30:00'", "timestamp'2024-03-10 02:30:00'"),
        "date": ("'2024-03-10 23:30:00'", "date'2024-03-10'"),
        "char(3)": ("'abc'", "'abc'"),
        "varchar(3)": ("12", "'12'"),
        "array<int>": ("json_array(1, 2)", "array(1, 2)"),
        "struct<a: int, b: int>": ("json_object('b', 1)", "struct(int(NULL) AS a, 1 AS b)"),
    }
    one_row = spark.range(1, numPartitions=1)
    sql = f"SELECT {', '.join(ours for ours, _ in cases.values())} FROM t"
    schema = ", ".join(f"c{i} {kind}" for i, kind in enumerate(cases))
    expected = one_row.selectExpr(*(f"{v} AS c{i}" for i, (_, v) in enumerate(cases.values())))
    assert shown(query(one_row, "t", sql, schema=schema)) == shown(expected)


@pytest.mark.parametrize(
    ("value", "kind", "message"),
    [
        ("300", "tinyint", "cannot be tinyint: .*300"),
        ("NULL", "int NOT NULL", "cannot be int NOT NULL"),
        ("2024", "timestamp", "cannot be timestamp, since it holds int64"),
        ("'soon'", "timestamp", "holds soon, which is no timestamp"),
        ("1000", "decimal(3, 1)", r"holds 1000, which is no decimal\(3,1\)"),
        ("'[[1], 2]'", "array<array<int>>", "holds 2, which is no array<int>"),
        ("'{'", "struct<a: int>", "holds {, which is no struct"),
    ],
)
def test_a_value_that_does_not_fit_its_type_is_an_error(spark, value, kind, message):
    one_row = spark.range(1, numPartitions=1)
    with pytest.raises(Exception, match=f"the column bad {message}"):
        query(one_row, "t", f"SELECT {value} FROM t", schema=f"bad {kind}").collect()


def test_what_sqlite_cannot_hold_is_an_error_only_if_it_is_read(spark):
    refused = {"name": ("collate('a', 'UTF8_LCASE')", "has the collation UTF8_LCASE")}
    if hasattr(functions, "st_geomfromwkb"):
        point = f"st_geomfromwkb(x'0101000000{'00' * 16}')"
        refused["place"] = (point, "holds geometry")
    columns = [f"{value} AS {name}" for name, (value, _) in refused.items()]
    frame = spark.range(2, numPartitions=1).selectExpr(*columns, "1234567890123456.789BD AS big")
    assert query(frame, "t", "SELECT count(*) FROM t", schema="n long").collect() == [(2,)]
    for name, (_, message) in refused.items():
        with pytest.raises(TypeError, match=f"the column {name} {message}"):
            query(frame, "t", f"SELECT {name} FROM t")
    with pytest.raises(Exception, match=r"the column big holds 1234567890123456\.789, which has"):
        query(frame, "t", "SELECT big FROM t", schema="big double").collect()


def test_a_users_type_is_read_as_what_it_stores(spark):
    from pyspark.ml.linalg import Vectors

    frame = spark.createDataFrame([(Vectors.dense(1.5, 2),)], ["v"])
    sql = "SELECT v ->> '$.values[0]' FROM t"
    assert query(frame, "t", sql, schema="x double").collect() == [(1.5,)]
    with pytest.raises(TypeError, match="the column v cannot be vector"):
        query(frame, "t", "SELECT v FROM t", schema=frame.schema)
