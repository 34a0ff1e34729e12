"""Names in a schema: quoting them, and telling Sieve's own from the application's."""

import re

_SUFFIX = re.compile(r"_sieve(state|segments|chunks|tail|log|stamp|guard)\Z")
_HANDLE = re.compile(
    r"\s*create\s+virtual\s.*\busing\s+\W?sieve_index\b", re.IGNORECASE | re.DOTALL
)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def is_internal(name: str, sql: str | None = None) -> bool:
    """Whether a table or an index is Sieve's. With its SQL, an index's handle counts too."""
    return bool(_SUFFIX.search(name) or (sql and _HANDLE.match(sql)))
