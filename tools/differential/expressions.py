"""Random expressions over the columns in scope."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from random import Random

from .domains import EXTREME_INTEGERS, WORDS, Kind, Value, weighted
from .syntax import Expr
from .world import Column

Filler = Callable[[Random], Value]

NUMERIC = (Kind.INTEGER, Kind.REAL, Kind.NUMBER)
COMPARISONS = ["=", "<>", "<", "<", "<=", "<=", ">", ">", ">=", ">=", "IS", "IS NOT"]
ODD_CONSTANTS: list[list[Value]] = [
    [None],
    ["", "5", "1", "abc", "2.5"],
    [b"", b"5"],
    [0.5, 5.0, -1.5, 2.0**53, 2.0**63, -1e19, math.inf],
    list(EXTREME_INTEGERS),
]
TEXT_FUNCTIONS = [
    *("lower({})", "upper({})", "substr({}, 1, 2)", "substr({}, 2)", "substr({}, -1)", "trim({})"),
    *("replace({}, 'a', 'o')", "({} || '!')", "printf('%5s', {})", "typeof({})", "hex({})"),
    *("substr({}, 0, 3)", "substr({}, 4, -2)", "substr({}, -9, 7)", "ltrim({}, 'aé ')"),
    *("rtrim({}, '7東b')", "replace({}, 'ab', '')", "CAST({} AS TEXT)", "nullif({}, '')"),
]
OF_TWO_TEXTS = ["({} || ' ' || {})", "replace({}, 'a', {})", "upper(substr({}, 2) || {})"]
OF_REALS = [
    *("sin({})", "cos(radians({}))", "ln({})", "log10({})", "log2(abs({}))", "atan2({}, 3)"),
    *("tanh({} / 50.0)", "pow({}, 0.5)", "mod({}, 2.5)", "round(sqrt({}) - 0.25, 3)"),
    *("round(max({}, 2) / 7.0, 2)", "atan(floor(- {}) % 7)"),
]
JSON_FUNCTIONS = [
    *("({} ->> 'a')", "({} -> '$.a')", "json_extract({}, '$.p')", "json_extract({}, '$.a.b.c[1]')"),
    *("json_type({}, '$.a')", "json_array_length({}, '$.l')", "({} ->> '$.l[0]')", "({} ->> 1)"),
]
TIME_FUNCTIONS = [
    *("date({}@)", "strftime('%Y-%m', {}@)", "strftime('%H', {}@)", "strftime('%Y-%m-%d %H', {}@)"),
    *("strftime('%w', {}@)", "strftime('%Y', {}@)", "date({}@, 'start of month')"),
    *("date({}@, '+90 minutes')", "strftime('%H:%M', {}@)", "date({}@, '-1 day', 'weekday 1')"),
    *("time({}@)", "datetime({}@, '+1 month')", "julianday({}@)", "unixepoch({}@, '-2 years')"),
    *("strftime('%j %W %s', {}@)", "strftime('%f', {}@, '+1 second')", "date({}@, 'localtime')"),
    "((strftime('%s', {}@) - 900) / 3600)",
]


@dataclass
class Holes:
    """The constants of one template."""

    fillers: list[Filler] = field(default_factory=list)

    def add(self, filler: Filler, kind: Kind = Kind.INTEGER, magnitude: float = 1) -> Expr:
        self.fillers.append(filler)
        return Expr("", kind=kind, magnitude=magnitude, hole=len(self.fillers) - 1)

    def among(self, values: Sequence[Value], kind: Kind = Kind.INTEGER) -> Expr:
        sizes = [abs(value) for value in values if isinstance(value, int | float)]
        return self.add(lambda rng: rng.choice(values), kind, max(sizes, default=100))


@dataclass(frozen=True)
class Field:
    """A column of a table in FROM."""

    alias: str
    column: Column

    @property
    def expr(self) -> Expr:
        domain = self.column.domain
        name = f"{self.alias}.{self.column.name}"
        return Expr(name, (), domain.kind, domain.magnitude, "COLLATE" in domain.declared)


def node(form: str, *arguments: Expr, kind: Kind = Kind.INTEGER, magnitude: float = 1) -> Expr:
    # COLLATE anywhere inside an expression gives it that collation.
    collated = "COLLATE" in form or any("COLLATE" in str(argument) for argument in arguments)
    collated |= form.startswith("CAST") and arguments[0].collated
    return Expr(form, arguments, kind, magnitude, collated)


def _either(form: str, arguments: Sequence[Expr], results: Sequence[Expr]) -> Expr:
    """An expression whose value is one of `results`."""
    kinds = {result.kind for result in results}
    kind = Kind.NUMBER if kinds <= set(NUMERIC) else Kind.ANY
    magnitude = max(result.magnitude for result in results)
    return node(
        form, *arguments, kind=kinds.pop() if len(kinds) == 1 else kind, magnitude=magnitude
    )


def _nudged(rng: Random, value: Value) -> Value:
    """The value or a neighbour of the same type."""
    if rng.random() < 0.75:
        return value
    if isinstance(value, int):
        return value + rng.choice([-1, 1]) if abs(value) < 2**63 - 1 else value
    if isinstance(value, float):
        return rng.choice([math.nextafter(value, 0), value + 0.005, value - 0.01])
    if isinstance(value, str):
        return rng.choice([value[:-1], value + " ", value.swapcase(), value[:7]])
    return value


def _pattern(rng: Random, text: str, many: str, one: str) -> str:
    start = rng.randint(0, len(text))
    part = text[start : start + rng.randint(1, 4)]
    return rng.choice(
        [
            *(text[:start] + many, many + text[start:], many + part + many, text.swapcase()),
            *(text[:start] + one + text[start + 1 :], many + part + many + one + text[-1:]),
            many + part.upper() + many + rng.choice(WORDS) + many,
        ]
    )


class Expressions:
    def __init__(self, rng: Random, holes: Holes, fields: list[Field]) -> None:
        self.rng = rng
        self.holes = holes
        self.fields = fields

    def field(self, wanted: Callable[[Column], bool] = lambda _: True) -> Field:
        return self.rng.choice([f for f in self.fields if wanted(f.column)] or self.fields)

    def numeric_field(self) -> Field:
        kinds = weighted(self.rng, (20, NUMERIC), (3, (*NUMERIC, Kind.ANY)), (1, tuple(Kind)))
        return self.field(lambda column: column.domain.kind in kinds)

    def text_field(self) -> Field:
        kinds = weighted(self.rng, (8, (Kind.TEXT,)), (1, (Kind.TEXT, Kind.ANY)))
        return self.field(lambda column: column.domain.kind in kinds)

    def constant_for(self, column: Column) -> Expr:
        """A constant to compare with. It keeps one type, since another would be another shape."""
        if self.rng.random() < 0.06:
            return self.holes.among(self.rng.choice(ODD_CONSTANTS), Kind.ANY)
        chosen = type(self.rng.choice(column.samples))
        samples = [value for value in column.samples if isinstance(value, chosen)]
        return self.holes.add(lambda rng: _nudged(rng, rng.choice(samples)), Kind.ANY, math.inf)

    def small_constant(self) -> Expr:
        choices: list[tuple[float, tuple[Sequence[Value], Kind]]] = [
            (10, (range(1, 13), Kind.INTEGER)),
            (4, (range(-4, 5), Kind.INTEGER)),
            (2, ([100, 255, 1000, 3600, 65536, 86400], Kind.INTEGER)),
            (4, ([0.0, 0.01, 0.5, 1.0, 1.5, -2.9, 15.0, 100.0], Kind.REAL)),
            (0.7, (EXTREME_INTEGERS, Kind.INTEGER)),
        ]
        return self.holes.among(*weighted(self.rng, *choices))

    # Numbers

    def number(self, depth: int) -> Expr:
        if depth <= 0 or self.rng.random() < 0.25:
            return self.numeric_field().expr
        make: Callable[[int], Expr] = weighted(
            self.rng,
            *((10, self._arithmetic), (2, self._bits), (2, self._sign), (2, self._cast)),
            *((3, self._choice), (3, self._case), (1, self.predicate), (1.5, self._measure)),
        )
        return make(depth - 1)

    def _operand(self, depth: int) -> Expr:
        return self.small_constant() if self.rng.random() < 0.5 else self.number(depth)

    def _arithmetic(self, depth: int) -> Expr:
        a, b = self.number(depth), self._operand(depth)
        if self.rng.random() < 0.2:
            a, b = b, a
        kinds = {a.kind, b.kind}
        kind = Kind.NUMBER if kinds != {Kind.INTEGER} else Kind.INTEGER
        operator = self.rng.choice("++--***//%")
        magnitude = {
            "*": max(a.magnitude, 1) * max(b.magnitude, 1),
            "/": a.magnitude if kind is Kind.INTEGER else math.inf,
        }.get(operator, a.magnitude + b.magnitude)
        return node(f"({{}} {operator} {{}})", a, b, kind=kind, magnitude=magnitude)

    def _bits(self, depth: int) -> Expr:
        a, operator = self.number(depth), self.rng.choice(["&", "&", "|", "<<", ">>", "~"])
        if operator == "~":
            return node("(~{})", a, magnitude=a.magnitude + 1)
        if operator in ("<<", ">>"):
            shift = self.holes.among(self.rng.choice([range(9), range(-70, 70)]))
            b = weighted(self.rng, (4, shift), (1, self.number(0)))
            return node(f"({{}} {operator} {{}})", a, b, magnitude=math.inf)
        b = self._operand(depth)
        return node(f"({{}} {operator} {{}})", a, b, magnitude=2 * (a.magnitude + b.magnitude))

    def _sign(self, depth: int) -> Expr:
        a = self.number(depth)
        kind = a.kind if a.kind in NUMERIC else Kind.NUMBER
        return node(self.rng.choice(["(- {})", "abs({})"]), a, kind=kind, magnitude=a.magnitude)

    def _cast(self, depth: int) -> Expr:
        a = self.number(depth)
        form, kind = weighted(
            self.rng,
            (4, ("CAST({} AS INTEGER)", Kind.INTEGER)),
            (3, ("CAST({} AS REAL)", Kind.REAL)),
            (1, ("CAST({} AS NUMERIC)", Kind.NUMBER)),
            (1, ("floor({} / 15.0)", Kind.REAL)),
            (0.5, ("ceil({})", Kind.NUMBER)),
            (0.5, ("round({})", Kind.REAL)),
            (1, (f"round({{}}, {self.rng.choice([1, 1, 2, 2, 4, 6])})", Kind.REAL)),
            (0.5, (self.rng.choice(OF_REALS), Kind.REAL)),
            (1, ("(+{})", a.kind)),
        )
        return replace(node(form, a, kind=kind, magnitude=a.magnitude + 1), collated=a.collated)

    def _choice(self, depth: int) -> Expr:
        function = self.rng.choice(["coalesce", "coalesce", "ifnull", "nullif", "min", "max"])
        count = 2 if function in ("ifnull", "nullif") else self.rng.choice([2, 2, 3])
        arguments = [self.number(depth), *(self._operand(depth) for _ in range(count - 1))]
        return _either(f"{function}({', '.join(['{}'] * count)})", arguments, arguments)

    def _case(self, depth: int, result: Callable[[int], Expr] | None = None) -> Expr:
        a, b, c = ((result or self._operand)(depth) for _ in range(3))
        style = self.rng.randrange(5)
        if style == 0:
            subject = self.field(lambda column: column.domain.few)
            x, y = self.constant_for(subject.column), self.constant_for(subject.column)
            form = "CASE {} WHEN {} THEN {} WHEN {} THEN {} ELSE {} END"
            return _either(form, [subject.expr, x, a, y, b, c], [a, b, c])
        test = self.predicate(depth)
        if style == 1:
            return _either("CASE WHEN {} THEN {} END", [test, a], [a])
        if style == 2:
            form = "CASE WHEN {} THEN {} WHEN {} THEN {} ELSE {} END"
            return _either(form, [test, a, self.predicate(0), b, c], [a, b, c])
        form = "iif({}, {}, {})" if style == 3 else "CASE WHEN {} THEN {} ELSE {} END"
        return _either(form, [test, a, b], [a, b])

    def _measure(self, _: int) -> Expr:
        forms = ["length({})", "instr({}, 'a')", "instr({}, 'é')", "unicode({})"]
        return node(self.rng.choice(forms), self._nested_text(self.text_field()), magnitude=1e6)

    # Text

    def _nested_text(self, subject: Field) -> Expr:
        """A column, perhaps inside some functions of text."""
        expr = subject.expr
        while self.rng.random() < 0.35:
            if self.rng.random() < 0.2:
                other = self.text_field().expr
                form = self.rng.choice(["coalesce({}, {})", "iif(length({}) % 2, lower({}), 'a')"])
                expr = node(form, expr, other, kind=Kind.ANY, magnitude=math.inf)
            else:
                form = self.rng.choice(TEXT_FUNCTIONS)
                expr = node(form, expr, kind=Kind.TEXT, magnitude=math.inf)
        return expr

    def _text_function(self, column: Column) -> str:
        if column.domain.json and self.rng.random() < 0.9:
            return self.rng.choice(JSON_FUNCTIONS)
        modifiers = column.domain.time
        if modifiers is None or self.rng.random() < 0.1:
            return self.rng.choice(TEXT_FUNCTIONS)
        prefixes = [] if modifiers else [f"substr({{}}, 1, {n})" for n in (7, 10, 13)]
        return self.rng.choice(TIME_FUNCTIONS + prefixes).replace("@", modifiers)

    def _function_field(self) -> Field:
        if self.rng.random() < 0.4:
            return self.field(lambda column: column.domain.time is not None or column.domain.json)
        return self.text_field()

    def text(self, depth: int) -> Expr:
        style = weighted(self.rng, (6, "function"), (2, "pair"), (2, "case"), (1, "default"))
        if style == "case":
            return self._case(depth - 1, lambda _: self.holes.among(WORDS, Kind.TEXT))
        if style == "default":
            arguments = [self.text_field().expr, self.holes.among(WORDS, Kind.TEXT)]
            return _either(
                self.rng.choice(["coalesce({}, {})", "nullif({}, {})"]), *[arguments] * 2
            )
        if style == "pair" and self.rng.random() < 0.4:
            a, b = self.text_field().expr, self.field().expr
            return node(self.rng.choice(OF_TWO_TEXTS), a, b, kind=Kind.TEXT, magnitude=math.inf)
        if style == "pair":
            a, b = (self.field(lambda column: column.domain.few).expr for _ in range(2))
            form = self.rng.choice(["({} || '-' || {})", "printf('%s/%02d', {}, {})"])
            return node(form, a, b, kind=Kind.TEXT, magnitude=math.inf)
        subject = self._function_field()
        form = self._text_function(subject.column)
        if form in TEXT_FUNCTIONS:
            return node(form, self._nested_text(subject), kind=Kind.TEXT, magnitude=math.inf)
        kind = Kind.ANY if subject.column.domain.json else Kind.TEXT
        return node(form, subject.expr, kind=kind, magnitude=math.inf)

    def _perhaps_collated(self, expr: Expr, rate: float) -> Expr:
        if expr.kind in NUMERIC or self.rng.random() >= rate:
            return expr
        form = "({} COLLATE " + self.rng.choice(["NOCASE", "NOCASE", "RTRIM", "BINARY"]) + ")"
        return node(form, expr, kind=expr.kind, magnitude=expr.magnitude)

    def value(self) -> Expr:
        """Something to group by, sort by or show."""
        make: Callable[[], Expr] = weighted(
            self.rng,
            (10, lambda: self.field(lambda column: column.domain.few).expr),
            (4, lambda: self.field().expr),
            (3, lambda: self.text(1)),
            (3, lambda: self.number(1)),
        )
        return self._perhaps_collated(make(), 0.06)

    # Predicates

    def predicate(self, depth: int) -> Expr:
        if depth > 0 and self.rng.random() < 0.35:
            form = self.rng.choice(
                ["({} OR {})"] * 4
                + ["({} AND {})", "(NOT ({} AND {}))", "(NOT {})", "({} IS NOT TRUE)"]
                + ["({} IS FALSE)", "({} = {})"]
            )
            return node(form, *(self.predicate(depth - 1) for _ in range(form.count("{}"))))
        make: Callable[[], Expr] = weighted(
            self.rng,
            *((10, self._against_constant), (3, self._between), (3, self._in_list)),
            *((2, self._null_test), (2, self._two_columns), (3, self._like)),
            *((2, self._function_test), (0.5, self._optional), (0.5, self._in_json)),
            (4, lambda: self._number_test(depth)),
        )
        return make()

    def _compare(self, a: Expr, b: Expr) -> Expr:
        if self.rng.random() < 0.15:
            a, b = b, a
        return node(f"({{}} {self.rng.choice(COMPARISONS)} {{}})", a, b)

    def _perhaps_not(self) -> str:
        return weighted(self.rng, (3, ""), (1, "NOT "))

    def search(self, subject: Field) -> Expr:
        """A test that a b-tree on the column can answer."""
        return self.rng.choice([self._against_constant, self._between, self._in_list])(subject)

    def _against_constant(self, subject: Field | None = None) -> Expr:
        subject = subject or self.field()
        expr = self._perhaps_collated(subject.expr, 0.1)
        return self._compare(expr, self.constant_for(subject.column))

    def _between(self, subject: Field | None = None) -> Expr:
        subject = subject or self.field()
        samples = sorted(subject.column.samples, key=lambda value: (str(type(value)), value))
        middle = len(samples) // 2
        low = self.constant_for(replace(subject.column, samples=samples[: middle + 1]))
        high = self.constant_for(replace(subject.column, samples=samples[middle // 2 :]))
        return node(f"({{}} {self._perhaps_not()}BETWEEN {{}} AND {{}})", subject.expr, low, high)

    def _in_list(self, subject: Field | None = None) -> Expr:
        subject = subject or self.field()
        count = weighted(self.rng, (0.2, 0), (1, 1), (4, 2), (4, 4), (1, 17))
        items = [self.constant_for(subject.column) for _ in range(count)]
        form = f"({{}} {self._perhaps_not()}IN ({', '.join(['{}'] * count)}))"
        return node(form, self._perhaps_collated(subject.expr, 0.1), *items)

    def _null_test(self) -> Expr:
        test = self.rng.choice(["IS NULL", "IS NOT NULL", "IS NOT NULL", "NOTNULL"])
        return node(f"({{}} {test})", self.value())

    def _two_columns(self) -> Expr:
        pick = weighted(self.rng, (4, self.numeric_field), (2, self.text_field), (1, self.field))
        return self._compare(pick().expr, pick().expr)

    def _like(self) -> Expr:
        subject = self.text_field()
        samples = [str(value) for value in subject.column.samples]
        operator, many, one, tail = weighted(
            self.rng,
            (6, ("LIKE", "%", "_", "")),
            (1, ("LIKE", "%", "\\_", " ESCAPE '\\'")),
            (1, ("GLOB", "*", "?", "")),
            (0.5, ("GLOB", "*", "[^a-é]", "")),
        )
        pattern = self.holes.add(lambda rng: _pattern(rng, rng.choice(samples), many, one))
        form = f"({{}} {self._perhaps_not()}{operator} {{}}{tail})"
        return node(form, self._nested_text(subject), pattern)

    def _function_test(self) -> Expr:
        subject = self._function_field()
        form = self._text_function(subject.column)
        constant = self.constant_for(subject.column)
        if form in JSON_FUNCTIONS:
            return self._compare(
                node(form, subject.expr), self.holes.among([0, 1.5, "web", "array"])
            )
        return self._compare(node(form, subject.expr), node(form, constant))

    def _optional(self) -> Expr:
        subject = self.field(lambda column: column.domain.few)
        wanted = self.holes.among([None, *subject.column.samples[:4]])
        return node("({} IS NULL OR {} = {})", wanted, subject.expr, wanted)

    def _in_json(self) -> Expr:
        subject = self.field(lambda column: column.domain.few)
        samples = [value for value in subject.column.samples if isinstance(value, int | str)] or [0]
        items = self.holes.add(lambda rng: json.dumps(rng.choices(samples, k=rng.randint(0, 5))))
        form = f"({{}} {self._perhaps_not()}IN (SELECT value FROM json_each({{}})))"
        return node(form, subject.expr, items)

    def _number_test(self, depth: int) -> Expr:
        return self._compare(self.number(depth), self._operand(0))

    def condition(self) -> Expr:
        """A predicate, or now and then a number taken as one."""
        return self.number(1) if self.rng.random() < 0.03 else self.predicate(2)
