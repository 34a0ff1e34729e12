"""The benchmark that tools/bench runs. docs/internals/benchmark.md describes it."""
