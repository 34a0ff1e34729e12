"""Django's SQLite backend over Sieve's connections."""

from typing import Any

from django.db.backends.sqlite3 import base, introspection

from .._names import is_internal
from ..connection import Connection
from .operations import DatabaseOperations


class DatabaseIntrospection(introspection.DatabaseIntrospection):
    def get_table_list(self, cursor: Any) -> list[Any]:
        return [table for table in super().get_table_list(cursor) if not is_internal(table.name)]

    def get_constraints(self, cursor: Any, table_name: str) -> dict[str, Any]:
        found = super().get_constraints(cursor, table_name)
        return {name: each for name, each in found.items() if not is_internal(name)}


class DatabaseWrapper(base.DatabaseWrapper):
    introspection_class = DatabaseIntrospection
    ops_class = DatabaseOperations

    def get_connection_params(self) -> dict[str, Any]:
        return {"factory": Connection, **super().get_connection_params()}
