"""Django, SQLAlchemy with Alembic, and Datasette, each beside itself without Sieve."""

import datetime
import json
import os
import re
import sqlite3
import subprocess
import sys
import urllib.parse
import urllib.request
import warnings
import zoneinfo
from contextlib import closing, contextmanager
from pathlib import Path

import django
import pytest
import sqlalchemy as sa
import tomllib
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from django.conf import settings
from django.db import connections, migrations, models
from django.db.migrations.state import ProjectState
from django.db.models import Count, Q, StdDev, Sum, Variance
from django.db.models import functions as f

import sqlite_sieve
from sqlite_sieve.sqlalchemy import include_name
from test_index import ROWS, counter, one

PACKAGE = Path(__file__).resolve().parents[2] / "tools/python"
ENTRY_POINTS = tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"]["entry-points"]
FILL = ROWS.format(1, 20000) + (
    "INSERT INTO event(name, at, amount, props) SELECT 'Name_' || (i % 7),"
    " strftime('%Y-%m-%d %H:%M:%f000', 1741000000 + i * 47.013, 'unixepoch'), i % 101,"
    " json_object('source', 's' || (i % 3), 'n', i % 5) FROM n"
)


@contextmanager
def kernels_run(db):
    before = counter(db, "device_blocks")
    yield
    assert counter(db, "device_blocks") > before


def offload(db, value):
    one(db, "SELECT sieve_config('offload', ?)", value)


@pytest.fixture(scope="module")
def django_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("django") / "app.db"
    plain = {"ENGINE": "django.db.backends.sqlite3", "NAME": path}
    settings.configure(
        USE_TZ=True,
        TIME_ZONE="UTC",
        DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        DATABASES={
            "default": {**plain, "ENGINE": "sqlite_sieve.django"},
            "plain": plain,
            "factory": {**plain, "OPTIONS": {"factory": sqlite_sieve.Connection}},
        },
    )
    django.setup()
    yield path
    connections.close_all()


def migrate(state, alias, *operations):
    migration = migrations.Migration("step", "app")
    migration.operations = operations
    with connections[alias].schema_editor() as editor:
        return migration.apply(state, editor)


@pytest.fixture
def project(django_file):
    """Django's state with one model, whose table is full and indexed."""
    connections.close_all()
    django_file.unlink(missing_ok=True)
    fields = [
        ("id", models.BigAutoField(primary_key=True)),
        ("name", models.TextField()),
        ("at", models.DateTimeField()),
        ("amount", models.IntegerField()),
        ("props", models.JSONField()),
    ]
    options = {"db_table": "event", "unique_together": {("name", "at")}}
    state = migrate(ProjectState(), "default", migrations.CreateModel("Event", fields, options))
    with connections["default"].cursor() as cursor:
        cursor.execute(FILL)
        cursor.execute("SELECT sieve_create_index('event')")
    return state


def by(events, key):
    return events.annotate(key=key).values_list("key").annotate(Count("id")).order_by("key")


def spreads(events):
    kinds = [kind("amount", sample=s) for kind in (StdDev, Variance) for s in (False, True)]
    named = {f"s{i}": each for i, each in enumerate(kinds)}
    named["single"] = StdDev("amount", filter=Q(id__lte=7))
    return events.values_list("name").annotate(**named).order_by("name")


REPORTS = {
    "date": lambda events: by(events, f.TruncDate("at")),
    "date elsewhere": lambda events: by(
        events.filter(amount=3), f.TruncDate("at", tzinfo=zoneinfo.ZoneInfo("Asia/Kolkata"))
    ),
    "week": lambda events: by(events, f.TruncWeek("at", output_field=models.DateField())),
    "hour": lambda events: by(events, f.TruncHour("at")),
    "extract": lambda events: by(events, f.Extract("at", "week_day")),
    "minute": lambda events: by(events, f.ExtractMinute("at")),
    "icontains": lambda events: by(events.filter(name__icontains="E_3"), models.F("amount")),
    "json": lambda events: by(events.filter(props__source="s1", props__n__gt=2), models.F("name")),
    "spreads": spreads,
}


def test_django_reports(project):
    events = project.apps.get_model("app", "Event").objects
    db = connections["default"].connection
    for name, report in REPORTS.items():
        expected = list(report(events.using("plain")))
        if name == "spreads":
            expected = [
                (key, *(pytest.approx(v, rel=1e-12) for v in rest)) for key, *rest in expected
            ]
        offload(db, "always")
        with kernels_run(db):
            assert list(report(events.all())) == expected != [], name
        offload(db, "auto")
        assert list(report(events.all())) == expected, name
    for alias in ("default", "factory"):
        with kernels_run(db):
            assert len(by(events.using(alias), models.F("name"))) == 7
    assert connections["default"].introspection.table_names() == ["event"]


@pytest.mark.parametrize(
    ("zone", "around"),
    [
        ("Europe/Berlin", "2025-03-30 01:00"),
        ("Asia/Kathmandu", "2025-03-30 18:15"),
        ("Australia/Lord_Howe", "2025-04-05 15:00"),
        ("America/St_Johns", "2010-11-07 02:31"),  # at one minute past midnight
        ("Africa/Monrovia", "1971-06-01 00:44"),  # 44.5 minutes from UTC
    ],
)
def test_django_times_in_another_zone(project, zone, around):
    events = project.apps.get_model("app", "Event").objects
    db = connections["default"].connection
    db.execute("UPDATE event SET at = datetime(?, (id - 10000) || ' seconds')", [around])
    tzinfo = zoneinfo.ZoneInfo(zone)
    later = models.F("at") + datetime.timedelta(seconds=5)
    keys = [kind("at", tzinfo=tzinfo) for kind in (f.TruncDate, f.ExtractHour, f.ExtractMinute)]
    for key in [*keys, f.ExtractHour(later, tzinfo=tzinfo)]:
        expected = list(by(events.using("plain"), key))
        offload(db, "always")
        with kernels_run(db):
            assert list(by(events, key)) == expected
        offload(db, "auto")
        assert list(by(events, key)) == expected


def test_django_calls_its_functions_once_an_hour_in_another_zone(project):
    events = project.apps.get_model("app", "Event").objects
    db, calls = connections["default"].connection, []
    db.create_function(
        "django_datetime_cast_date", 3, lambda *call: calls.append(call), deterministic=True
    )
    with kernels_run(db):
        list(by(events, f.TruncDate("at", tzinfo=zoneinfo.ZoneInfo("America/Chicago"))))
    assert 200 < len(calls) < 1000


@pytest.mark.parametrize("alias", ["default", "plain"])
def test_django_migrations(project, alias):
    steps = [
        [migrations.AddField("Event", "note", models.TextField(null=True))],
        [migrations.AlterUniqueTogether("Event", set()), migrations.RemoveField("Event", "name")],
        [migrations.RenameField("Event", "note", "name")],
        [migrations.AlterField("Event", "amount", models.FloatField())],
    ]
    for operations in steps:
        project = migrate(project, alias, *operations)
        connections["default"].close()  # as at the end of a request
        events = project.apps.get_model("app", "Event").objects
        events.create(at=datetime.datetime.now(datetime.UTC), amount=5, props={})
        with kernels_run(connections["default"].connection):
            sums = list(events.values_list("amount").annotate(Sum("id")))
        assert sums == list(events.using("plain").values_list("amount").annotate(Sum("id")))


@pytest.fixture
def app_file(tmp_path):
    with closing(sqlite_sieve.connect(tmp_path / "app.db", isolation_level=None)) as db:
        db.execute(
            "CREATE TABLE event(id INTEGER NOT NULL PRIMARY KEY, name TEXT, at TEXT,"
            " amount INTEGER, props TEXT)"
        )
        db.execute(FILL)
        one(db, "SELECT sieve_create_index('event')")
    return tmp_path / "app.db"


@pytest.fixture
def engines(app_file):
    """With Sieve and without."""
    for name, target in ENTRY_POINTS["sqlalchemy.dialects"].items():
        sa.dialects.registry.register(name, *target.split(":"))
    made = [sa.create_engine(f"{scheme}:///{app_file}") for scheme in ("sqlite+sieve", "sqlite")]
    yield made
    for engine in made:
        engine.dispose()


def expect_sums_in_kernels(engines):
    event = sa.Table("event", sa.MetaData(), autoload_with=engines[0])
    query = sa.select(event.c.amount, sa.func.sum(event.c.id)).group_by(event.c.amount)
    with engines[0].begin() as own:
        own.execute(event.insert().values(amount=5))
    with engines[0].connect() as own, engines[1].connect() as plain:
        db = own.connection.dbapi_connection
        for setting in ("always", "auto"):
            offload(db, setting)
            with kernels_run(db):
                assert own.execute(query).all() == plain.execute(query).all()


@pytest.mark.filterwarnings("error")
def test_reflection_and_autogenerate(engines):
    expect_sums_in_kernels(engines)
    model, everything = sa.MetaData(), sa.MetaData()
    model.reflect(engines[0])
    assert list(model.tables) == ["event"]
    with engines[0].connect() as connection:
        connection.exec_driver_sql("CREATE VIRTUAL TABLE x USING sieve_index(event, amount)")
        assert compare_metadata(MigrationContext.configure(connection), model) == []
        connection.exec_driver_sql("DROP TABLE x")
    with warnings.catch_warnings(action="ignore"), engines[1].connect() as connection:
        everything.reflect(connection)
        context = MigrationContext.configure(connection, opts={"include_name": include_name})
        assert compare_metadata(context, model) == []
    assert "event" in everything.tables


@pytest.mark.filterwarnings("ignore:Skipped unsupported reflection")
@pytest.mark.parametrize("recreate", ["never", "always"])
@pytest.mark.parametrize("migrator", [0, 1])
def test_alembic_migrations(engines, migrator, recreate):
    steps = [
        lambda table: table.add_column(sa.Column("note", sa.Text)),
        lambda table: table.drop_column("name"),
        lambda table: table.alter_column("note", new_column_name="name"),
    ]
    for step in steps:
        with engines[migrator].begin() as connection:
            operations = Operations(MigrationContext.configure(connection))
            with operations.batch_alter_table("event", recreate=recreate) as table:
                step(table)
        expect_sums_in_kernels(engines)


@contextmanager
def datasette(folder, plugins, *arguments):
    """Serves on a port of the loopback interface that the system chooses."""
    information = folder / "site/sqlite_sieve-0.dist-info"
    information.mkdir(parents=True, exist_ok=True)
    (information / "METADATA").write_text("Metadata-Version: 2.1\nName: sqlite-sieve\nVersion: 0\n")
    entries = "".join(f"{name} = {target}\n" for name, target in plugins.items())
    (information / "entry_points.txt").write_text(f"[datasette]\n{entries}")
    command = [sys.executable, "-m", "datasette", "serve", "-h", "127.0.0.1", "-p", "0"]
    for limit in ("sql_time_limit_ms", "facet_time_limit_ms"):
        command += ["--setting", limit, "60000"]
    environment = os.environ | {"PYTHONPATH": f"{folder / 'site'}:{PACKAGE / 'src'}"}
    with subprocess.Popen(
        [*command, *arguments], env=environment, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr)
            address = next(each for each in found if each)[0]
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def get(page, **query):
                with opener.open(f"{address}/{page}?{urllib.parse.urlencode(query)}") as response:
                    return json.load(response)

            yield get
        finally:
            server.terminate()


def facets(get, database):
    found = get(f"{database}/event.json", _facet="name", amount__gt=3)
    counts = [(each["value"], each["count"]) for each in found["facet_results"]["name"]["results"]]
    return counts, found["filtered_table_rows_count"], found["rows"]


def test_datasette(app_file, tmp_path):
    with datasette(tmp_path, {}, app_file) as get:
        expected = facets(get, "app")
    frozen = tmp_path / "frozen.db"
    with closing(sqlite3.connect(frozen)) as db:
        db.executescript(
            f"ATTACH '{app_file}' AS a; CREATE TABLE event(id INTEGER PRIMARY KEY,"
            "name, at, amount INTEGER, props);"
            "INSERT INTO main.event SELECT * FROM a.event"
        )
    metadata = tmp_path / "metadata.json"
    metadata.write_text(
        json.dumps({"plugins": {"sqlite-sieve": {"memory": {"frozen": ["event"]}}}})
    )
    blocks = "SELECT value FROM sieve_stats WHERE name = 'device_blocks'"
    with datasette(
        tmp_path, ENTRY_POINTS["datasette"], app_file, "-i", frozen, "-m", metadata
    ) as get:
        for database in ("app", "frozen"):
            before = get("app.json", sql=blocks)["rows"]
            assert facets(get, database) == expected
            assert get("app.json", sql=blocks)["rows"] > before
        assert [table["name"] for table in get("app.json")["tables"] if not table["hidden"]] == [
            "event"
        ]
