"""The SQLAlchemy dialect sqlite+sieve://, whose reflection leaves Sieve's own objects out."""

from typing import Any

from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite

from ._names import is_internal
from .connection import Connection


class Dialect(SQLiteDialect_pysqlite):
    driver = "sieve"
    supports_statement_cache = True

    def create_connect_args(self, url: Any) -> tuple[Any, dict[str, Any]]:
        arguments, options = super().create_connect_args(url)
        return arguments, {**options, "factory": Connection}

    def get_table_names(self, connection: Any, schema: str | None = None, **options: Any) -> Any:
        quoted = self.identifier_preparer.quote_identifier(schema or "main")
        rows = connection.exec_driver_sql(f"SELECT name, sql FROM {quoted}.sqlite_master")
        hidden = {name for name, sql in rows if is_internal(name, sql)}
        names = super().get_table_names(connection, schema, **options)
        return [name for name in names if name not in hidden]

    def _get_table_pragma(self, connection: Any, pragma: str, *rest: Any, **options: Any) -> Any:
        """The guard is left out here, since get_indexes() would warn of its expression."""
        rows = super()._get_table_pragma(connection, pragma, *rest, **options)
        return [row for row in rows if pragma != "index_list" or not is_internal(row[1])]


def include_name(name: str | None, kind: str, _parents: Any) -> bool:
    """For Alembic's context.configure(), where it connects with another dialect."""
    return not (kind in ("table", "index") and name and is_internal(name))
