"""The benchmark that tools/bench runs. docs/benchmark.md describes it."""
