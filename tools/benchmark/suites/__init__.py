"""Each module here is a suite: a line of docstring for --help, and `run(bench: Bench) -> None`."""
