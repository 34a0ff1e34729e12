"""The Datasette plugin: its connections are Sieve's, and Sieve's own tables are hidden."""

import sqlite3
import types
import weakref
from typing import Any

import datasette.database
from datasette import hookimpl

from ._names import is_internal
from .connection import Connection, connect

PLUGIN = "sqlite-sieve"

_hidden_tables: "weakref.WeakKeyDictionary[Any, dict[str, list[str]]]" = weakref.WeakKeyDictionary()

# No hook lets a plugin choose the class of a connection, so Datasette gets a module whose connect()
# does. If it prefers pysqlite3, whose exceptions are other classes, it keeps that.
if datasette.database.sqlite3.connect is sqlite3.connect:
    datasette.database.sqlite3 = types.SimpleNamespace(**{**vars(sqlite3), "connect": connect})


@hookimpl
def prepare_connection(conn: Any, database: str, datasette: Any) -> None:
    if not isinstance(conn, Connection):
        return
    rows = conn.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    hidden = [name for (name,) in rows if is_internal(name)]
    _hidden_tables.setdefault(datasette, {})[database] = hidden
    in_memory = (datasette.plugin_config(PLUGIN) or {}).get("memory", {})
    for table in in_memory.get(database, []):
        conn.execute("SELECT sieve_create_index(?, '{\"memory\": true}')", [table]).fetchall()


@hookimpl(optionalhook=True)
def get_metadata(datasette: Any) -> dict[str, Any]:
    databases = {
        database: {"tables": {name: {"hidden": True} for name in names}}
        for database, names in list(_hidden_tables.get(datasette, {}).items())
        if names
    }
    return {"databases": databases} if databases else {}
