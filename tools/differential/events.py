"""All that one seed generates, in order. It depends on no answer, so it can be made again."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from .queries import random_template
from .syntax import Query
from .world import LARGE_ROWS, Execute, Step, World, random_world, random_write

Event = Step | Query

TEMPLATES = 10
MORE_TEMPLATES = 30
"""For a world of over LARGE_ROWS, which takes long to make."""
FULL_REPEATS_ROWS = 600
"""A larger fact table gets fewer queries for each template, in proportion."""


@dataclass(frozen=True)
class Recipe:
    seed: int
    repeats: int
    scale: str = "mixed"
    only_steps: bool = False

    def __str__(self) -> str:
        steps = " --only-steps" if self.only_steps else ""
        return f"--seed {self.seed} --seeds 1 --repeats {self.repeats} --scale {self.scale}{steps}"


def _queries(rng: Random, world: World, repeats: int, *, only_steps: bool) -> list[Query]:
    """Up to `repeats` different queries from one new template."""
    template, holes = random_template(rng, world, only_steps=only_steps)
    text = template.text()
    used = [hole for hole in range(len(holes.fillers)) if f"{{{hole}}}" in text]
    queries = {}
    for _ in range(repeats if used else 1):
        values = [filler(rng) for filler in holes.fillers]
        queries[repr([values[hole] for hole in used])] = values
    return [Query(template, values, text) for values in queries.values()]


def _among_writes(rng: Random, world: World, queries: list[Query]) -> Iterator[Event]:
    """The queries, with writes that are committed or rolled back between them."""
    third = len(queries) // 3
    end = rng.choice(["COMMIT", "ROLLBACK"])
    yield from queries[:third]
    yield Execute("BEGIN")
    for _ in range(rng.randint(1, 3)):
        yield random_write(rng, world)
    yield from queries[third : 2 * third]
    yield Execute(end)
    yield from queries[2 * third :]


def events_of(recipe: Recipe) -> Iterator[Event]:
    rng = Random(recipe.seed)
    world = random_world(rng, recipe.scale)
    yield from world.steps
    rows = max(world.size, FULL_REPEATS_ROWS)
    repeats = max(min(recipe.repeats, 3), recipe.repeats * FULL_REPEATS_ROWS // rows)
    write_rate = rng.choice([0, 0.2, 0.6])
    for _ in range(MORE_TEMPLATES if world.size > LARGE_ROWS else TEMPLATES):
        queries = _queries(
            Random(rng.getrandbits(64)), world, repeats, only_steps=recipe.only_steps
        )
        yield from _among_writes(rng, world, queries) if rng.random() < write_rate else queries
