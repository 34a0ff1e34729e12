"""Random query templates: joins, subqueries, groups, rows, and statements of several blocks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from .domains import Domain, Kind, one_of, weighted
from .expressions import Expressions, Field, Holes, node
from .syntax import Expr, Output, Select, Template
from .world import Column, Link, World

ROWS = Expr("*")
DIRECTIONS = ["", "", " DESC", " DESC", " NULLS LAST", " DESC NULLS FIRST"]
AROUND_ONE = [
    "WITH q AS ({0}) SELECT * FROM q WHERE c0 IS NOT NULL",
    "WITH q AS MATERIALIZED ({0}) SELECT * FROM q WHERE c0 = (SELECT max(c0) FROM q)",
    "SELECT count(*), min(c0), count(DISTINCT c0) FROM ({0})",
    "SELECT c0, count(*) FROM ({0}) GROUP BY c0",
    "SELECT *, rank() OVER (ORDER BY c0), count(*) OVER (PARTITION BY c0) FROM ({0})",
    "SELECT EXISTS ({0}), (SELECT count(*) FROM ({0}))",
]
AROUND_TWO = [
    "{0} UNION ALL {1}",
    "{0} UNION {1}",
    "{0} EXCEPT {1}",
    "{0} INTERSECT {1}",
    "WITH a AS ({0}), b AS ({1}) SELECT count(*), count(b.c0) FROM a LEFT JOIN b USING (c0)",
]


@dataclass(frozen=True)
class Subquery:
    """Parts for a subquery over a table that is linked to one in scope."""

    scope: Expressions
    keys: tuple[Expr, Expr]
    """The outer one and the inner one."""
    alone: Expr
    """FROM and WHERE, without the link."""
    correlated: Expr


class SelectBuilder:
    """Builds one SELECT. If `exact`, its rows are the same in whatever order tables are read."""

    def __init__(self, rng: Random, world: World, holes: Holes, *, exact: bool) -> None:
        self.rng = rng
        self.world = world
        self.holes = holes
        self.exact = exact
        self.aliases: dict[str, str] = {}
        self.sources: list[Expr] = []
        self.where: list[Expr] = []
        self.scope = Expressions(rng, holes, [])

    # FROM and WHERE

    def _over(self, table: str, alias: str) -> Expressions:
        fields = [Field(alias, column) for column in self.world.tables[table].columns]
        return Expressions(self.rng, self.holes, fields)

    def _enter(self, table: str) -> tuple[str, Expr]:
        """Brings a table into scope. Returns its alias and its item in FROM."""
        alias = table if table not in self.aliases else f"{table}{len(self.aliases)}"
        self.aliases[alias] = table
        self.scope.fields += self._over(table, alias).fields
        make: Callable[[str, str], Expr] = weighted(
            self.rng, (10, self._stored), (1, self._derived)
        )
        return alias, make(table, alias)

    def _stored(self, table: str, alias: str) -> Expr:
        name = "v" if table == "f" and self.rng.random() < 0.08 else table
        return node(name if name == alias else f"{name} AS {alias}")

    def _derived(self, table: str, alias: str) -> Expr:
        """A subquery with all the table's columns, and one more."""
        inner = self._over(table, table)
        extra = self.rng.choice([inner.value(), inner.number(1), inner.small_constant()])
        declared = "COLLATE" if extra.collated else ""
        domain = Domain(declared, extra.kind, one_of([]), extra.magnitude, few=True)
        self.scope.fields += [Field(alias, Column("extra", domain, [0, 1, 5, "a"]))] * 4
        form = f"(SELECT *, {{}} AS extra FROM {table} WHERE {{}}) AS {alias}"
        return node(form, extra, inner.predicate(0))

    def _link(self) -> tuple[str, Link]:
        """A table in scope, and a link from it. Tables that are not yet joined come first."""
        options = [
            (0.1 if link.target in self.aliases else 1, (alias, link))
            for alias, table in self.aliases.items()
            for link in self.world.links
            if link.source == table
        ]
        return weighted(self.rng, *options)

    def _matches(self, link: Link, source: str, target: str) -> Expr:
        operator = weighted(self.rng, (10, "="), (1, "IS"))
        sides = [(f"{source}.{a}", f"{target}.{b}") for a, b in link.pairs]
        if self.rng.random() < 0.1:
            # Expressions have neither affinity nor statistics of their own.
            form = self.rng.choice(["+{}", "{} + 1", "coalesce({}, 1)", "{} COLLATE NOCASE"])
            a, b = sides[0]
            sides[0] = self.rng.choice([(form.format(a), b), (a, form.format(b))])
        if self.rng.random() < 0.3:
            sides = [(b, a) for a, b in sides]
        return node(" AND ".join(f"{a} {operator} {b}" for a, b in sides))

    def _join(self) -> None:
        source, link = self._link()
        alias, item = self._enter(link.target)
        condition = self._matches(link, source, alias)
        style = weighted(self.rng, (4, "JOIN"), (3, ","), (3, "LEFT JOIN"), (0.3, "CROSS JOIN"))
        if self.rng.random() < 0.01:
            style = self.rng.choice(["RIGHT JOIN", "FULL JOIN"])
        if style == ",":
            self.sources.append(node(", {}", item))
            self.where.append(condition)
        elif len(self.sources) == 1 and self.rng.random() < 0.15:
            names = ", ".join(name for name, _ in link.pairs)
            self.sources.append(node(f"{style} {{}} USING ({names})", item))
        else:
            if self.rng.random() < 0.25:
                scope = self.rng.choice([self.scope, self._over(link.target, alias)])
                condition = node("{} AND {}", condition, scope.predicate(0))
            self.sources.append(node(f"{style} {{}} ON {{}}", item, condition))

    def _join_bands(self) -> None:
        x = self.scope.numeric_field().expr
        alias, item = self._enter("bands")
        condition = self.rng.choice(
            [
                node(f"{{}} >= {alias}.low AND {{}} < {alias}.high", x, x),
                node(f"{{}} BETWEEN {alias}.low AND {alias}.high", x),
            ]
        )
        style = self.rng.choice(["JOIN", "JOIN", "LEFT JOIN"])
        self.sources.append(node(f"{style} {{}} ON {{}}", item, condition))

    def _join_totals(self) -> None:
        source, link = self._link()
        theirs, ours = link.pairs[0][1], link.pairs[0][0]
        totals = f"(SELECT {theirs} AS k, count(*) AS n FROM {link.target} GROUP BY 1) AS totals"
        self.sources.append(node(f"JOIN {totals} ON totals.k = {source}.{ours}"))
        self.where.append(node("totals.n <= {}", self.holes.among(range(1, 12))))

    def _subquery(self) -> Subquery:
        source, link = self._link()
        inner = self._over(link.target, "s")
        keys = node(f"{source}.{link.pairs[0][0]}"), node(f"s.{link.pairs[0][1]}")
        test = inner.predicate(1)
        if self.rng.random() < 0.15:
            test = node("{} <> {}", inner.numeric_field().expr, self.scope.numeric_field().expr)
        alone = node(f"FROM {link.target} AS s WHERE {{}}", test)
        correlated = node("{} AND {}", alone, self._matches(link, source, "s"))
        return Subquery(inner, keys, alone, correlated)

    def _scalar_subquery(self) -> Expr:
        subquery = self._subquery()
        function = self.rng.choice(["min", "max", "count", "sum"])
        argument = self._untied(subquery.scope.value)
        if function == "sum" and not argument.summable:
            function = "count"
        kind = argument.kind if function in ("min", "max") else Kind.INTEGER
        rest = self.rng.choice([subquery.alone, subquery.correlated, subquery.correlated])
        return node(f"(SELECT {function}({{}}) {{}})", argument, rest, kind=kind, magnitude=1e18)

    def _subquery_test(self) -> Expr:
        style = weighted(self.rng, (4, "key"), (4, "exists"), (2, "value"), (3, "scalar"))
        if style == "scalar":
            operator = self.rng.choice(["=", "<", ">=", "IS NOT"])
            return node(f"({{}} {operator} {{}})", self.scope.number(0), self._scalar_subquery())
        subquery = self._subquery()
        negation = self.rng.choice(["", "NOT "])
        if style == "exists":
            return node(f"({negation}EXISTS (SELECT 1 {{}}))", subquery.correlated)
        form = f"({{}} {negation}IN (SELECT {{}} {{}}))"
        if style == "key":
            return node(form, *subquery.keys, subquery.alone)
        rest = self.rng.choice([subquery.alone, subquery.correlated])
        return node(form, self.scope.value(), subquery.scope.value(), rest)

    def _from_where(self) -> None:
        self.sources.append(self._enter(weighted(self.rng, (5, "f"), (1, "g")))[1])
        for _ in range(weighted(self.rng, (9, 0), (6, 1), (3, 2), (1.5, 3), (0.5, 4))):
            self._join()
        if self.rng.random() < 0.05:
            self._join_bands()
        if self.rng.random() < 0.03:
            self._join_totals()
        count = weighted(self.rng, (0.5, 0), (6, 1), (3, 2), (1, 3))
        self.where += [self.scope.condition() for _ in range(count)]
        if self.rng.random() < 0.18:
            test = self._subquery_test()
            if self.rng.random() < 0.2:
                test = node("({} OR {})", test, self.scope.predicate(0))
            self.where.append(test)

    # Results

    @staticmethod
    def _untied(make: Callable[[], Expr]) -> Expr:
        while not (expr := make()).untied:
            pass
        return expr

    def _value(self) -> Expr:
        if self.rng.random() < 0.03:
            return self._subquery_test() if self.exact else self._scalar_subquery()
        return self._untied(self.scope.value) if self.exact else self.scope.value()

    def _aggregate(self, *, exact: bool) -> Output:
        function = self.rng.choice(
            ["count"] * 3 + ["sum"] * 4 + ["avg", "avg", "total", "min", "max"]
        )
        test = self.scope.predicate(1) if self.rng.random() < 0.12 else None
        if function == "count" and self.rng.random() < 0.5:
            return Output(ROWS, function, filter=test)
        if function == "count":
            return Output(self.scope.value(), function, self.rng.random() < 0.5, test)
        if function in ("min", "max"):
            make = self.scope.value if self.rng.random() < 0.5 else lambda: self.scope.number(2)
            return Output(self._untied(make) if exact else make(), function, filter=test)
        argument = self.scope.number(self.rng.choice([0, 1, 1, 2]))
        if exact and not argument.summable:
            argument = self.scope.predicate(0)
        distinct = argument.summable and self.rng.random() < 0.08
        return Output(argument, "sum" if exact else function, distinct, test)

    def _keys(self, count: int) -> list[Output]:
        return [Output(self._value(), key=True) for _ in range(count)]

    def _having(self) -> Expr:
        aggregate = self._aggregate(exact=True)
        test = " FILTER (WHERE {})" if aggregate.filter else ""
        call = f"{aggregate.function}({'DISTINCT ' * aggregate.distinct}{{}}){test}"
        arguments = [aggregate.expr, *([aggregate.filter] if aggregate.filter else [])]
        operator = self.rng.choice([">", ">=", "<", "<>"])
        return node(f"{call} {operator} {{}}", *arguments, self.holes.among(range(8)))

    def _grouped(self, width: int | None) -> Select:
        count = weighted(self.rng, (3, 0), (6, 1), (3, 2), (1, 3))
        keys = self._keys(count if width is None else min(count, width - 1))
        count = self.rng.randint(1, 3) if width is None else width - len(keys)
        outputs = keys + [self._aggregate(exact=self.exact) for _ in range(count)]
        if keys and width is None and self.rng.random() < 0.06:
            tail = self.rng.choice(["rank() OVER (ORDER BY count(*) DESC)", "count(*) * 2 + 1"])
            outputs.append(Output(node(tail)))
        having = self._having() if keys and self.rng.random() < 0.15 else None
        return Select(tuple(outputs), (), having=having)

    def _with_bare_columns(self) -> Select:
        extreme = Output(self.scope.number(1), self.rng.choice(["min", "max"]))
        bare = [Output(self.scope.field().expr, bare=True) for _ in range(self.rng.randint(1, 2))]
        return Select((*self._keys(self.rng.randint(0, 2)), extreme, *bare), ())

    def _rows(self, width: int | None) -> Select:
        outputs = [Output(self._value()) for _ in range(width or self.rng.randint(1, 4))]
        if width is None and self.sources[0].form in self.aliases and self.rng.random() < 0.2:
            outputs.append(Output(node(f"{self.sources[0]}.rowid")))
        return Select(tuple(outputs), ())

    def _distinct(self, width: int | None) -> Select:
        return Select(tuple(self._keys(width or self.rng.randint(1, 3))), (), distinct=True)

    def _with_tail(self, select: Select) -> Select:
        outputs = list(select.outputs)
        if self.rng.random() < (0.3 if select.aggregated else 0.6):
            sortable = [i for i, output in enumerate(outputs) if not output.bare]
            for i in self.rng.sample(sortable, min(len(sortable), self.rng.randint(1, 2))):
                outputs[i] = replace(outputs[i], order=self.rng.choice(DIRECTIONS))
        elif outputs[0].key and not select.distinct and self.rng.random() < 0.08:
            return replace(select, outputs=(replace(outputs[0], hidden=True), *outputs[1:]))
        select = replace(select, outputs=tuple(outputs))
        if self.rng.random() >= (0.7 if select.ordered else 0.08):
            return select
        limit = self.holes.among([0, 1, 1, 2, 3, 5, 10, 10, 20, 64, 100, 1000])
        if self.rng.random() < 0.25:
            limit = node("{} OFFSET {}", limit, self.holes.among(range(20)))
        return replace(select, limit=limit)

    def build(self, width: int | None = None) -> Select:
        self._from_where()
        make: Callable[[], Select] = weighted(
            self.rng,
            (13, lambda: self._grouped(width)),
            (4, lambda: self._rows(width)),
            (1.5, lambda: self._distinct(width)),
            (0 if self.exact else 1, self._with_bare_columns),
        )
        select = replace(make(), sources=tuple(self.sources), where=tuple(self.where))
        if self.exact:
            return replace(select, naming="alias")
        naming = self.rng.choice(["expression", "alias", "ordinal"])
        return self._with_tail(replace(select, naming=naming))


def random_template(rng: Random, world: World) -> tuple[Template, Holes]:
    holes = Holes()
    count = weighted(rng, (17, 0), (2, 1), (1, 2))
    if count == 0:
        template = Template((SelectBuilder(rng, world, holes, exact=False).build(),))
    else:
        width = rng.randint(1, 3)
        selects = [SelectBuilder(rng, world, holes, exact=True).build(width) for _ in range(count)]
        template = Template(tuple(selects), rng.choice(AROUND_ONE if count == 1 else AROUND_TWO))
    share = rng.choice([0, 0.5, 1])
    parameters = frozenset(i for i in range(len(holes.fillers)) if rng.random() < share)
    route = weighted(rng, (8, "sieve_rewrite"), (len(parameters) < 12, "sieve_query"))
    return replace(template, parameters=parameters, route=route), holes
