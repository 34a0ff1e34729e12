"""Random query templates: groups, rows, pages, sums that cancel, and compound statements."""

from collections.abc import Callable
from dataclasses import replace
from random import Random

from .domains import weighted
from .expressions import Holes, node
from .relations import Relations, untied
from .steps import DIRECTIONS, Steps
from .syntax import SUMS, Expr, Having, Output, Select, Template
from .world import World

FORCIBLE_PAIRS = 10**8
"""The most pairs of rows that the device is made to try in a join without an equality."""
ROWS = Expr("*")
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


class SelectBuilder:
    """Builds one SELECT. If `exact`, its rows are the same in whatever order tables are read."""

    def __init__(self, rng: Random, world: World, holes: Holes, *, exact: bool) -> None:
        self.rng = rng
        self.holes = holes
        self.exact = exact
        self.relations = Relations(rng, world, holes)
        self.scope = self.relations.scope

    def _value(self) -> Expr:
        if self.rng.random() < 0.03:
            return (
                self.relations.subquery_test() if self.exact else self.relations.scalar_subquery()
            )
        return untied(self.scope.value) if self.exact else self.scope.value()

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
            return Output(untied(make) if exact else make(), function, filter=test)
        argument = self.scope.number(self.rng.choice([0, 1, 1, 2]))
        if exact and not argument.summable:
            argument = self.scope.predicate(0)
        distinct = argument.summable and self.rng.random() < 0.08
        return Output(argument, "sum" if exact else function, distinct, test)

    def _keys(self, count: int) -> list[Output]:
        return [Output(self._value(), key=True) for _ in range(count)]

    def _having(self) -> Having:
        operator = self.rng.choice([">", ">=", "<", "<>"])
        return Having(self._aggregate(exact=True), operator, self.holes.among(range(8)))

    def _grouped(self, width: int | None, *, keyed: bool = False) -> Select:
        count = weighted(self.rng, (0 if keyed else 3, 0), (6, 1), (3, 2), (1, 3))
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
        keys = self._keys(self.rng.randint(0, 2))
        bare = [one for one in bare if all(str(one.expr) != str(key.expr) for key in keys)]
        return Select((*keys, extreme, *bare), ())

    def _rows(self, width: int | None) -> Select:
        outputs = [Output(self._value()) for _ in range(width or self.rng.randint(1, 4))]
        fact = self.relations.fact
        if width is None and self.relations.sources[0].form == fact and self.rng.random() < 0.2:
            outputs.append(Output(node(f"{fact}.rowid")))
        return Select(tuple(outputs), ())

    def _distinct(self, width: int | None) -> Select:
        return Select(tuple(self._keys(width or self.rng.randint(1, 3))), (), distinct=True)

    def _with_order(self, select: Select, rate: float) -> Select:
        outputs = list(select.outputs)
        if self.rng.random() < rate:
            # A min() or max() loses its collation, so each spelling of it sorts elsewhere.
            sortable = [
                i
                for i, o in enumerate(outputs)
                if not o.bare and not (o.function in ("min", "max") and o.expr.collated)
            ]
            # SQLite itself can lose the NULL of a DISTINCT that it reads from a b-tree, if the
            # ORDER BY moves NULLs to the other end.
            directions = [d for d in DIRECTIONS if not (select.distinct and "NULLS" in d)]
            for i in self.rng.sample(sortable, min(len(sortable), self.rng.randint(1, 2))):
                outputs[i] = replace(outputs[i], order=self.rng.choice(directions))
        elif outputs[0].key and not select.distinct and self.rng.random() < 0.08:
            outputs[0] = replace(outputs[0], hidden=True)
        return replace(select, outputs=tuple(outputs))

    def _with_tail(self, select: Select) -> Select:
        select = self._with_order(select, 0.3 if select.aggregated else 0.6)
        if self.rng.random() >= (0.7 if select.ordered else 0.08):
            return select
        limit = self.holes.among([0, 1, 1, 2, 3, 5, 10, 10, 20, 64, 100, 1000])
        offset = self.holes.among(range(20)) if self.rng.random() < 0.25 else None
        return replace(select, limit=limit, offset=offset)

    def _complete(self, select: Select) -> Select:
        naming = "alias" if self.exact else self.rng.choice(["expression", "alias", "ordinal"])
        sources, where = tuple(self.relations.sources), tuple(self.relations.where)
        return replace(select, sources=sources, where=where, naming=naming)

    def build(self, width: int | None = None) -> Select:
        self.relations.build()
        make: Callable[[], Select] = weighted(
            self.rng,
            (13, lambda: self._grouped(width)),
            (4, lambda: self._rows(width)),
            (1.5, lambda: self._distinct(width)),
            (0 if self.exact else 1, self._with_bare_columns),
        )
        select = self._complete(make())
        return select if self.exact else self._with_tail(select)

    def _tied_rows(self) -> Select:
        """Rows that can be told apart, in an order that has many ties."""
        fact = self.relations.fact
        order, hidden = self.rng.choice(DIRECTIONS), self.rng.random() < 0.5
        term = Output(
            self.scope.field(lambda column: column.domain.few).expr, hidden=hidden, order=order
        )
        return Select((term, Output(node(f"{fact}.{fact}_seq")), Output(self._value())), ())

    def build_pages(self) -> Select:
        self.rng.choice([self.relations.build, self.relations.build_plain])()
        make: Callable[[], Select] = weighted(
            self.rng,
            (3, self._tied_rows),
            (3, lambda: self._with_order(self._rows(None), 0.5)),
            (3, lambda: self._with_order(self._grouped(None, keyed=True), 0.7)),
            (2, lambda: self._with_order(self._distinct(None), 0.5)),
        )
        limit = self.holes.among([1, 2, 3, 5, 10, 50, 300])
        offset = self.holes.among([0, 0, 0, 0, 1, 4, 30, 1000])
        return replace(
            self._complete(make()), limit=limit, offset=offset, pages=self.rng.randint(2, 4)
        )

    def _net(self) -> Expr:
        net = self.scope.field(lambda column: column.name.endswith("_net")).expr
        form = weighted(self.rng, (6, "{}"), (1, "(- {})"), (1, "({} * 0.7)"), (1, "({} / 3.0)"))
        return node(form, net, kind=net.kind, magnitude=net.magnitude)

    def build_cancelling(self) -> Select:
        """A HAVING tests only the sign of such a sum, which the contract fixes."""
        weighted(self.rng, (1, self.relations.build), (3, self.relations.build_plain))()
        fact = self.relations.fact
        run = node(
            f"({fact}.{fact}_seq / {{}})", self.holes.among([6, 6, 12, 60, 6000]), magnitude=1e6
        )
        keys = weighted(self.rng, (2, []), (3, [Output(run, key=True)]), (2, self._keys(1)))
        outputs = [*keys, Output(self._net(), self.rng.choice(SUMS))]
        if self.rng.random() < 0.4:
            outputs.append(self._aggregate(exact=False))
        sign = Having(
            Output(self._net(), "sum"), self.rng.choice(["<>", "=", ">", "<="]), node("0")
        )
        having = sign if keys and self.rng.random() < 0.4 else None
        return self._with_tail(self._complete(Select(tuple(outputs), (), having=having)))


def random_template(rng: Random, world: World, *, only_steps: bool) -> tuple[Template, Holes]:
    holes = Holes()
    count = weighted(rng, (0 if only_steps else 18, 0), (6, 1), (3, 2))
    builders = [SelectBuilder(rng, world, holes, exact=count > 0) for _ in range(count or 1)]
    if count == 0:
        only = builders[0]
        build: Callable[[], Select] = weighted(
            rng, (15, only.build), (4, only.build_pages), (2, only.build_cancelling)
        )
        template = Template((build(),))
    else:
        width = rng.randint(1, 3)
        selects = tuple(builder.build(width) for builder in builders)
        fixed = rng.choice(AROUND_ONE if count == 1 else AROUND_TWO)
        template = Template(
            selects, weighted(rng, (1, fixed), (3, Steps(rng, width).around(count)))
        )
    share = rng.choice([0, 0.5, 1])
    parameters = frozenset(i for i in range(len(holes.fillers)) if rng.random() < share)
    route = weighted(rng, (8, "sieve_rewrite"), (len(parameters) < 12, "sieve_query"))
    forcible = all(builder.relations.pairs <= FORCIBLE_PAIRS for builder in builders)
    return replace(template, parameters=parameters, route=route, forcible=forcible), holes
