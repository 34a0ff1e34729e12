"""Queries as trees, and their text.

A tree has holes where its constants go. Its text is made once, as a format string, and then filled
many times: one compiled kernel shape serves all those queries.
"""

from dataclasses import dataclass, replace

from .domains import Kind, Value, literal

TAME_MAGNITUDE = 1e12
"""Integers up to this size add up without overflow in any table that is generated."""
SUMS = ("sum", "total", "avg")


@dataclass(frozen=True)
class Expr:
    """A piece of SQL, and what is known of its values."""

    form: str
    """Text with {} for each argument."""
    arguments: tuple["Expr", ...] = ()
    kind: Kind = Kind.INTEGER
    magnitude: float = 1
    collated: bool = False
    """It may have a collation other than BINARY."""
    hole: int | None = None

    def __str__(self) -> str:
        return self.form.format(*self.arguments) if self.hole is None else f"{{{self.hole}}}"

    @property
    def tame(self) -> bool:
        return self.magnitude <= TAME_MAGNITUDE

    @property
    def summable(self) -> bool:
        """Its sum is the same in any order."""
        return self.kind is Kind.INTEGER and self.tame

    @property
    def untied(self) -> bool:
        """Values that compare equal are the same value, unlike 5 and 5.0."""
        return self.summable or (self.kind is Kind.TEXT and not self.collated)


@dataclass(frozen=True)
class Output:
    """A result column: `expr`, or the aggregate `function` of it."""

    expr: Expr
    function: str = ""
    distinct: bool = False
    filter: Expr | None = None
    key: bool = False
    """The rows are grouped by it."""
    bare: bool = False
    """It comes from the row of the query's one min() or max()."""
    hidden: bool = False
    """A key, or the last term of ORDER BY, that is not among the results."""
    order: str | None = None
    """If ORDER BY names it, the words that follow. Terms come from the last column to the first."""
    exact: bool = False
    """A sum that is written with the reference's exact aggregates."""

    @property
    def rounded(self) -> bool:
        """It is a sum that SQLite may add up in floating point."""
        return self.function in SUMS and not (self.function == "sum" and self.expr.summable)

    def exactly(self) -> "Output":
        return replace(self, exact=self.rounded)

    def call(self, function: str, arguments: str) -> str:
        return f"{function}({arguments})" + (
            f" FILTER (WHERE {self.filter})" if self.filter else ""
        )

    def __str__(self) -> str:
        if not self.function:
            return str(self.expr)
        argument = "DISTINCT " * self.distinct + str(self.expr)
        own = self.call(self.function, argument)
        if not self.exact:
            return own
        # SQLite's own aggregate tells the type, and whether there was anything to add.
        exact = self.call(f"exact_{self.function}", f"{argument} + 0")
        is_empty = f"{self.call('count', argument)} = 0"
        return f"iif({is_empty} OR typeof({own}) = 'integer', {own}, {exact})"


@dataclass(frozen=True)
class Having:
    aggregate: Output
    operator: str
    bound: Expr

    def __str__(self) -> str:
        return f"{self.aggregate} {self.operator} {self.bound}"


@dataclass(frozen=True)
class Select:
    outputs: tuple[Output, ...]
    sources: tuple[Expr, ...]
    """The first table, and then each join with its condition."""
    where: tuple[Expr, ...] = ()
    distinct: bool = False
    """The keys are those of DISTINCT rather than GROUP BY."""
    having: Having | None = None
    limit: Expr | None = None
    offset: Expr | None = None
    pages: int = 0
    """How many pages to turn, from the one that LIMIT and OFFSET give. Both are then holes."""
    naming: str = "expression"
    """How GROUP BY and ORDER BY name a column: by expression, alias or ordinal."""

    @property
    def shown(self) -> list[Output]:
        return [output for output in self.outputs if not output.hidden]

    @property
    def aggregated(self) -> bool:
        return any(output.function or output.key for output in self.outputs)

    @property
    def ordered(self) -> bool:
        return any(output.order is not None for output in self.outputs)

    @property
    def rounded_having(self) -> bool:
        return self.having is not None and self.having.aggregate.rounded

    @property
    def rounded(self) -> bool:
        return self.rounded_having or any(output.rounded for output in self.outputs)

    def _name(self, output: Output) -> str:
        if output.hidden or self.naming == "expression":
            return str(output)
        index = self.shown.index(output)
        return f"c{index}" if self.naming == "alias" else str(index + 1)

    def text(self, extra: tuple[str, ...] = (), *, by_keys: bool = False) -> str:
        """Its SQL, perhaps with more columns, or with an ORDER BY of all its keys."""
        alias = " AS c{}" if self.naming == "alias" else ""
        columns = [str(output) + alias.format(i) for i, output in enumerate(self.shown)]
        keys = [self._name(output) for output in self.outputs if output.key]
        order = [self._name(o) + o.order for o in reversed(self.outputs) if o.order is not None]
        clauses = {
            "SELECT DISTINCT" if self.distinct else "SELECT": ", ".join([*columns, *extra]),
            "FROM": " ".join(map(str, self.sources)),
            "WHERE": " AND ".join(map(str, self.where)),
            "GROUP BY": "" if self.distinct else ", ".join(keys),
            "HAVING": self.having,
            "ORDER BY": ", ".join(keys if by_keys else order),
            "LIMIT": self.limit,
            "OFFSET": self.offset,
        }
        return " ".join(f"{word} {body}" for word, body in clauses.items() if body)

    def unlimited(self) -> "Select":
        return replace(self, limit=None, offset=None, pages=0)

    def uncut(self) -> "Select":
        return replace(self.unlimited(), having=None)

    def exactly(self) -> "Select":
        having = self.having and replace(self.having, aggregate=self.having.aggregate.exactly())
        return replace(self, outputs=tuple(o.exactly() for o in self.outputs), having=having)


@dataclass(frozen=True)
class Template:
    selects: tuple[Select, ...]
    form: str = "{0}"
    """The statement around the SELECTs. Any but the default has one right set of rows."""
    parameters: frozenset[int] = frozenset()
    """The holes that are bound. The others are written as literals."""
    route: str = "sieve_rewrite"
    forcible: bool = True
    """False if the device would have to try too many pairs of rows, where SQLite has a b-tree."""

    @property
    def simple(self) -> bool:
        return self.form == "{0}"

    def text(self) -> str:
        return self.form.format(*(select.text() for select in self.selects))


class Query:
    """A template with a value for each hole."""

    def __init__(self, template: Template, values: list[Value], text: str | None = None) -> None:
        self.template = template
        self.values = values
        self.bindings = {f"p{hole}": values[hole] for hole in template.parameters}
        self._words = [
            f":p{hole}" if hole in template.parameters else literal(value)
            for hole, value in enumerate(values)
        ]
        self.sql = self.fill(text or template.text())

    def fill(self, text: str) -> str:
        return text.format(*self._words)

    def with_select(self, select: Select, values: list[Value] | None = None) -> "Query":
        return Query(replace(self.template, selects=(select,)), values or self.values)
