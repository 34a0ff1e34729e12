"""Tables, their rows, and writes to them.

The tables form a snowflake: two fact tables, f and g, share the dimensions d0 to d2, and d0 has a
dimension of its own, d3. The small table `bands` serves range joins, and `v` is a view of f.
Each fact table NAME has a rising integer, NAME_seq, and reals that cancel, NAME_net.
"""

import enum
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from random import Random

from . import domains
from .domains import Domain, Kind, Row, Value, literal, weighted

SCALES: dict[str, list[float]] = {
    "small": [1, 10, 10, 1, 0, 0, 0],
    "mixed": [1, 5, 10, 4, 4, 1, 0.7],
    "large": [0, 0, 0, 0, 2, 5, 2],
}
"""The weight of each size in _fact_rows()."""
LARGE_ROWS = 8000
SECOND_KEYS = [
    Domain("INTEGER", Kind.INTEGER, domains.one_of([0, 1, 2]), 2, few=True),
    Domain("INTEGER", Kind.INTEGER, domains.one_of([None, 2**40, -1]), 2.0**40, few=True),
    Domain("TEXT", Kind.TEXT, domains.one_of(["x", "y"]), few=True),
]


class Storage(enum.Enum):
    """How Sieve's side holds a table. On the other side every table is ordinary."""

    COLUMNS = enum.auto()
    INDEXED = enum.auto()
    ORDINARY = enum.auto()


@dataclass(frozen=True)
class Create:
    table: str
    columns: tuple[str, ...]
    """Each is a name and what follows it."""
    storage: Storage

    def sql(self, *, sieve: bool) -> str:
        columns = ", ".join(self.columns)
        if sieve and self.storage is Storage.COLUMNS:
            return f"CREATE VIRTUAL TABLE {self.table} USING sieve({columns})"
        return f"CREATE TABLE {self.table}({columns})"


@dataclass(frozen=True)
class Insert:
    table: str
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Execute:
    sql: str
    sieve_only: bool = False


Step = Create | Insert | Execute


@dataclass
class Column:
    name: str
    domain: Domain
    samples: list[Value] = field(default_factory=lambda: [0])
    """Some values that the column holds. There is at least one, and none is NULL."""


@dataclass(frozen=True)
class BTree:
    columns: tuple[Column, ...]
    condition: str | None = None
    """Of a partial index, with {} before the column's name."""


@dataclass
class Table:
    name: str
    storage: Storage
    columns: list[Column]
    rows: int
    """How many were ever inserted."""
    btrees: list[BTree] = field(default_factory=list)

    def column(self, suffix: str) -> Column:
        return next(column for column in self.columns if column.name == f"{self.name}_{suffix}")


@dataclass(frozen=True)
class Link:
    """The columns on which a table joins another."""

    source: str
    target: str
    pairs: tuple[tuple[str, str], ...]


@dataclass
class World:
    size: int
    """The rows that f starts with."""
    has_btrees: bool
    """The fact tables are ordinary ones with a sieve_index, and ordinary tables have b-trees."""
    tables: dict[str, Table] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    """What builds it."""


def _near(rng: Random, *boundaries: int) -> int:
    return rng.choice(boundaries) + rng.randint(-1, 1)


def _fact_rows(rng: Random, scale: str) -> int:
    """Sizes beside the boundaries of vectors, padding, work-groups, tiles and segments."""
    sizes = [
        rng.randint(0, 3),
        _near(rng, 4, 8, 16, 32, 64),
        _near(rng, 128, 192, 256, 512),
        rng.randint(4, 700),
        _near(rng, 1024, 2048, 4096),
        _near(rng, 8192, 12288, 16384, 32768),
        _near(rng, 65536, 65536, 131072, 262144),
    ]
    return rng.choices(sizes, SCALES[scale])[0]


def _key_values(rng: Random) -> tuple[Callable[[int], Value], Domain]:
    """How a dimension's nth key looks, and its column."""
    step = rng.choice([3, 1009, 2**33 + 1])
    choices: list[tuple[float, tuple[Callable[[int], Value], str, Kind, float]]] = [
        (6, (lambda n: n + 1, "INTEGER", Kind.INTEGER, 1e6)),
        (2, (lambda n: n - 5, "INTEGER", Kind.INTEGER, 1e6)),
        (3, (lambda n: (n * 7919 % 100003 - 500) * step, "INTEGER", Kind.INTEGER, 1e6 * step)),
        (0.5, (lambda n: (domains.INT64_MAX - n) * (-1) ** n, "INTEGER", Kind.INTEGER, 2.0**63)),
        (3, (lambda n: f"k{n}", "TEXT", Kind.TEXT, 0)),
        (1, (lambda n: f"{'kK'[n % 2]}{n // 2}", "TEXT COLLATE NOCASE", Kind.TEXT, 0)),
        (1, (lambda n: n / 4, "REAL", Kind.REAL, 1e6)),
    ]
    key, declared, kind, magnitude = weighted(rng, *choices)
    return key, Domain(declared, kind, lambda _, row: key(row), magnitude)


def _skewed(rng: Random, reach: int) -> Callable[[Random], int]:
    """Draws numbers below `reach`: evenly, by a power law, or with one far ahead of the rest."""
    hot, share = rng.randrange(reach), rng.choice([0.3, 0.9])
    return weighted(
        rng,
        (4, lambda rng: rng.randrange(reach)),
        (1, lambda rng: int((reach + 1) ** rng.random()) - 1),
        (1, lambda rng: hot if rng.random() < share else rng.randrange(reach)),
    )


def _key_pair(rng: Random, rows: int) -> tuple[Domain, Domain]:
    """A dimension's key, and a column that refers to it."""
    key, primary = _key_values(rng)
    count = max(1, rows // weighted(rng, (7, 1), (2, 2), (1, 9)))
    if count < rows:
        primary = domains.with_nulls(rng, replace(primary, draw=lambda _, row: key(row % count)))
    if rng.random() < 0.15:  # One key has a long chain of rows.
        hot = domains.one_of([key(rng.randrange(count))])
        primary = replace(primary, draw=domains.sometimes(0.4, hot, primary.draw))
    number = _skewed(rng, count + rng.choice([0, 0, 1, count // 3 + 2]))
    foreign = replace(primary, draw=lambda rng, _: key(number(rng)), few=True)
    if rng.random() < 0.12:
        declared = rng.choice(["TEXT", "REAL", "NUMERIC", "", "TEXT COLLATE NOCASE"])
        foreign = replace(foreign, declared=declared, kind=Kind.ANY)
    return primary, domains.with_nulls(rng, foreign)


def _draw_rows(rng: Random, table: Table, count: int) -> tuple[Row, ...]:
    numbers = range(table.rows, table.rows + count)
    table.rows += count
    values = [[column.domain.draw(rng, row) for row in numbers] for column in table.columns]
    return tuple(zip(*values, strict=True))


def _add_table(
    rng: Random, world: World, name: str, columns: list[Column], count: int, storage: Storage
) -> None:
    table = world.tables[name] = Table(name, storage, columns, 0)
    rows = _draw_rows(rng, table, count)
    sample = rng.sample(rows, min(count, 200))
    for index, column in enumerate(columns):
        column.samples = [row[index] for row in sample if row[index] is not None] or [0]
    definitions = tuple(f"{column.name} {column.domain.declared}".strip() for column in columns)
    world.steps.append(Create(name, definitions, storage))
    cuts = [0, *sorted(rng.randint(0, count) for _ in range(rng.choice([0, 0, 1, 5]))), count]
    world.steps += [Insert(name, rows[a:b]) for a, b in pairwise(cuts) if a < b]
    if storage is Storage.INDEXED:
        index_sql = f"CREATE VIRTUAL TABLE {name}_columns USING sieve_index({name})"
        world.steps.append(Execute(index_sql, sieve_only=True))
    elif storage is Storage.COLUMNS and rng.random() < 0.6:
        world.steps.append(_optimize(table))


def _optimize(table: Table) -> Step:
    name = table.name if table.storage is Storage.COLUMNS else f"{table.name}_columns"
    return Execute(f"SELECT sieve_optimize('{name}')", sieve_only=True)


def _decompose(rng: Random, table: Table) -> Step:
    column, bits = rng.choice(table.columns).name, rng.choice([1, 2, 4, 8, 8, 12, 16])
    return Execute(f"SELECT sieve_decompose('{table.name}', '{column}', {bits})", sieve_only=True)


def _attributes(rng: Random, table: str, extra: int) -> list[Column]:
    """Every table has a plain integer and plain text, and then whatever chance gives it."""
    chosen = [
        domains.with_nulls(rng, make(rng)) for make in (domains.small_integers, domains.words)
    ]
    chosen += [domains.random_domain(rng) for _ in range(extra)]
    return [Column(f"{table}_{chr(ord('a') + i)}", domain) for i, domain in enumerate(chosen)]


def _add_dimension(rng: Random, world: World, name: str, more: list[Column]) -> list[Column]:
    """Returns the columns with which other tables refer to it."""
    rows = weighted(rng, (0.2, 0), (6, rng.randint(1, 40)), (3, _near(rng, 32, 64, 256)))
    if world.size > 4000 and rng.random() < 0.3:
        rows = world.size // rng.choice([2, 10])
    primary, foreign = _key_pair(rng, rows)
    keys, references = [Column(f"{name}_key", primary)], [Column(f"{name}_key", foreign)]
    if rng.random() < 0.25:
        second = rng.choice(SECOND_KEYS)
        keys.append(Column(f"{name}_part", second))
        references.append(Column(f"{name}_part", second))
    storage = weighted(rng, (5, Storage.COLUMNS), (4, Storage.ORDINARY), (1, Storage.INDEXED))
    _add_table(rng, world, name, keys + more + _attributes(rng, name, 2), rows, storage)
    return references


def _link(world: World, source: str, target: str, columns: list[Column]) -> None:
    world.links.append(Link(source, target, tuple((c.name, c.name) for c in columns)))


def _rising(rng: Random) -> Domain:
    run, step = rng.choice([(1, 1), (1, 1), (3, 1), (1, 2)])
    return Domain("INTEGER", Kind.INTEGER, lambda _, row: row // run * step, 1e6)


def _add_facts(rng: Random, world: World, references: dict[str, list[Column]]) -> None:
    rows = world.size
    other_rows = weighted(rng, (2, rows), (2, rows // 3), (1, min(rows, _fact_rows(rng, "mixed"))))
    primary, foreign = _key_pair(rng, other_rows)
    for name, count, key, extra in (("f", rows, foreign, 8), ("g", other_rows, primary, 3)):
        columns = [Column("g_key", replace(key, few=False))]
        for target, referring in references.items():
            columns += [replace(column) for column in referring]
            _link(world, name, target, referring)
        columns += [
            Column(f"{name}_seq", _rising(rng)),
            Column(f"{name}_net", domains.cancelling(rng)),
        ]
        storage = weighted(
            rng, (0 if world.has_btrees else 8, Storage.COLUMNS), (1, Storage.INDEXED)
        )
        _add_table(rng, world, name, columns + _attributes(rng, name, extra), count, storage)
    world.links += [Link(a, b, (("g_key", "g_key"),)) for a, b in ("fg", "gf", "gg")]
    world.steps.append(Execute("CREATE VIEW v AS SELECT * FROM f WHERE f_b IS NOT 'a'"))


def _add_bands(rng: Random, world: World) -> None:
    width, overlap = rng.choice([2, 5, 40]), rng.choice([0, 0, 3])
    low = Domain("INTEGER", Kind.INTEGER, lambda _, row: (row - 2) * width, 1e4, few=True)
    high = replace(low, draw=lambda _, row: (row - 1) * width + overlap)
    columns = [Column("low", low), Column("high", high), *_attributes(rng, "bands", 0)]
    storage = rng.choice([Storage.COLUMNS, Storage.ORDINARY])
    _add_table(rng, world, "bands", columns, rng.randint(1, 8), storage)


def _random_btree(rng: Random, table: Table) -> BTree:
    """On one column, on two, or on so many that it covers some queries."""
    count = weighted(rng, (4, 1), (3, 2), (1, len(table.columns) // 2), (0.5, len(table.columns)))
    flag = table.column("a")
    tests = ["IS NOT NULL", f"> {rng.choice(flag.samples)!r}", f"= {rng.choice(flag.samples)!r}"]
    condition = f"{{}}{flag.name} {rng.choice(tests)}" if rng.random() < 0.25 else None
    return BTree(tuple(rng.sample(table.columns, count)), condition)


def _add_btrees(rng: Random, world: World) -> None:
    for table in world.tables.values():
        if table.storage is Storage.COLUMNS:
            continue
        is_fact = table.name in ("f", "g")
        sought = [table.columns[0], *([table.column("seq")] if is_fact else [])]
        table.btrees += [BTree((column,)) for column in sought]
        table.btrees += [
            _random_btree(rng, table) for _ in range(rng.randint(0, 4 if is_fact else 1))
        ]
        for number, btree in enumerate(table.btrees):
            terms = ", ".join(c.name + rng.choice(["", "", " DESC"]) for c in btree.columns)
            where = f" WHERE {btree.condition.format('')}" if btree.condition else ""
            sql = f"CREATE INDEX {table.name}_by{number} ON {table.name}({terms}){where}"
            world.steps.append(Execute(sql))
    if rng.random() < 0.5:
        world.steps.append(Execute("ANALYZE"))


def random_world(rng: Random, scale: str) -> World:
    size = _fact_rows(rng, scale)
    world = World(size, has_btrees=rng.random() < (0.6 if size > LARGE_ROWS else 0.2))
    outer = _add_dimension(rng, world, "d3", [])
    _link(world, "d0", "d3", outer)
    references = {
        name: _add_dimension(rng, world, name, outer if name == "d0" else [])
        for name in ("d0", "d1", "d2")
    }
    _add_facts(rng, world, references)
    _add_bands(rng, world)
    if world.has_btrees:
        _add_btrees(rng, world)
    if rng.random() < 0.4:
        least = world.size // 12 + 1
        size = rng.choice([n for n in (1, 7, 63, 64, 65, 100, 1000, 4097, 50000) if n >= least][:4])
        world.steps.append(Execute(f"SELECT sieve_config('batch_rows', {size})", sieve_only=True))
    if rng.random() < 0.25:
        world.steps += [_decompose(rng, world.tables[name]) for name in "ffffffg"]
    if rng.random() < 0.2:
        world.steps.append(Execute("PRAGMA trusted_schema = OFF"))
    # The limit belongs to the process, so every world sets it.
    limit = weighted(rng, (4, 0), (1, 32768 + world.size * rng.choice([1, 2, 6])))
    world.steps.append(Execute(f"SELECT sieve_config('device_memory', {limit})", sieve_only=True))
    return world


def _some_rows(rng: Random, table: Table) -> str:
    column, start = rng.choice(table.columns), rng.randint(0, table.rows)
    return rng.choice(
        [
            f"rowid = {start}",
            f"rowid % {rng.randint(5, 70)} = 1",
            f"rowid BETWEEN {start} AND {start + table.rows // 8}",
            f"{column.name} = {literal(rng.choice(column.samples))} AND rowid % 2",
        ]
    )


def random_write(rng: Random, world: World) -> Step:
    table = world.tables[rng.choice(["f", "f", "f", *world.tables])]
    action = weighted(rng, (4, "insert"), (3, "delete"), (3, "update"), (1, "optimize"))
    if action == "optimize" and table.storage is not Storage.ORDINARY:
        return _optimize(table)
    if action == "delete":
        return Execute(f"DELETE FROM {table.name} WHERE {_some_rows(rng, table)}")
    if action == "update":
        column = rng.choice(table.columns)
        value = literal(column.domain.draw(rng, rng.randint(0, table.rows)))
        where = _some_rows(rng, table)
        return Execute(f"UPDATE {table.name} SET {column.name} = {value} WHERE {where}")
    count = rng.choice([1, 1, 3, min(table.rows // 4, 2000) + 1])
    return Insert(table.name, _draw_rows(rng, table, count))
