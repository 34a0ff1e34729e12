"""A seeded model test: every statement runs on a sieve table and on an ordinary one.

Each lives in its own file, under the same name, with two connections. For a long run:
SIEVE_MODEL_STEPS=100000 pytest tests/differential/test_table_model.py
"""

import os
import random
import sqlite3

import pytest

STEPS = int(os.environ.get("SIEVE_MODEL_STEPS", "400"))
SEED = int(os.environ.get("SIEVE_MODEL_SEED", "1"))
COLUMNS = "k INTEGER NOT NULL, i INTEGER, r REAL, n NUMERIC, s TEXT, c TEXT COLLATE NOCASE, b"
NAMES = ["k", "i", "r", "n", "s", "c", "b"]
VALUES = [
    *(None, 0, 1, 5, -7, 12, 2**53 + 1, 2**63 - 1, -(2**63)),
    *(0.0, -0.0, 5.0, 0.1 + 0.2, 10.12, 1e300, -2.5, 2.0**53, 2.0**63, float("inf")),
    *("", "5", "5.0", " 5 ", "0.3", "1e3", "abc", "ABC", "abc  ", "2024-01-05", "!", "a\0b"),
    *("é", "\uffee", "\U0001f600", "z" * 70, "z" * 70 + "y", b"", b"5", b"\xff" * 70),
]
CONFLICTS = ["", "OR IGNORE", "OR REPLACE", "OR ABORT", "OR FAIL", "OR ROLLBACK"]
OPERATORS = ["=", "=", "IS", "<", "<=", ">", ">=", "<>"]
MOST_ROWS = 12000


class Model:
    def __init__(self, connect, folder, journal_mode, encoding, seed):
        self.random = random.Random(seed)
        self.pairs = [
            [connect(folder / name) for name in ("sieve.db", "ordinary.db")] for _ in range(2)
        ]
        self.pair = self.pairs[0]
        self.name = "t"
        self.savepoints = []
        self.run(f"PRAGMA encoding = '{encoding}'")
        self.run(f"PRAGMA journal_mode = {journal_mode}")
        self.pair[0].execute(f"CREATE VIRTUAL TABLE t USING sieve({COLUMNS})")
        self.pair[1].execute(f"CREATE TABLE t({COLUMNS})")
        self.pair[1].execute("CREATE INDEX keeps_rowids_in_vacuum ON t(k) WHERE 0")
        self.run("CREATE TABLE other(i INTEGER, r REAL, s TEXT, b)")
        for value in VALUES:
            self.run("INSERT INTO other VALUES (?1, ?1, ?1, ?1)", value)
        for pair in self.pairs:
            for connection in pair:
                connection.execute("PRAGMA synchronous = OFF")
                connection.execute("PRAGMA automatic_index = OFF")

    def run(self, sql, *parameters, ordered=True):
        sieve, ordinary = (self.outcome(each, sql, parameters, ordered) for each in self.pair)
        assert sieve == ordinary, (sql, parameters)

    def outcome(self, connection, sql, parameters, ordered):
        try:
            cursor = connection.execute(sql.replace("@", self.name), parameters)
            rows = [repr(row) for row in cursor]
        except sqlite3.IntegrityError as error:
            return str(error), connection.in_transaction
        inserted = cursor.lastrowid if sql.startswith("INSERT") and cursor.rowcount else None
        return rows if ordered else sorted(rows), cursor.rowcount, inserted

    def value(self):
        return self.random.choice(VALUES)

    def rowid(self):
        low, high = (
            self.pair[1].execute(f"SELECT min(rowid), max(rowid) FROM {self.name}").fetchone()
        )
        return self.random.randint((low or 0) - 3, (high or 0) + 3)

    def condition(self):
        pick, column = self.random.choice, self.random.choice(NAMES)
        start = self.rowid()
        collation = pick(["", "", "", "COLLATE NOCASE", "COLLATE RTRIM", "COLLATE BINARY"])
        return pick(
            [
                (f"{column} {pick(OPERATORS)} ? {collation}", [self.value()]),
                (f"{column} {pick(OPERATORS)} CAST(? AS {pick(['TEXT', 'REAL'])})", [self.value()]),
                (f"{column} IN (?, ?, ?)", [self.value() for _ in range(3)]),
                (f"{column} IS NULL OR k = ?", [self.random.randrange(50)]),
                ("k = ? AND rowid > ?", [self.random.randrange(50), start]),
                (f"rowid {pick(OPERATORS)} ?", [pick([start, start + 0.5, str(start), "x", None])]),
                ("rowid BETWEEN ? AND ?", [start, start + pick([1, 30, 3000])]),
                ("rowid = ?", [start]),
            ]
        )

    def insert(self):
        count = self.random.choice([1, 1, 3])
        values = []
        for _ in range(count):
            values += [self.random.choice([None, self.rowid()]), *(self.value() for _ in NAMES)]
        rows = ", ".join(["(?, ?, ?, ?, ?, ?, ?, ?)"] * count)
        conflict = self.random.choice(CONFLICTS)
        self.run(f"INSERT {conflict} INTO @(rowid, {', '.join(NAMES)}) VALUES {rows}", *values)

    def insert_many(self):
        if self.pair[1].execute(f"SELECT count(*) FROM {self.name}").fetchone()[0] > MOST_ROWS:
            self.run("DELETE FROM @ WHERE rowid % 3 = ?", self.random.randrange(3))
        self.run(
            "INSERT INTO @ "
            "WITH RECURSIVE g(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM g LIMIT ?1) "
            "SELECT x % 50, nullif(x * ?2, 6), x / 4.0, x / 8.0, 'v' || x % ?2, ?3, "
            "iif(x % 2, ?4, x) FROM g",
            self.random.choice([40, 700, 2100]),
            *(self.random.randint(1, 3000), self.value(), self.value()),
        )

    def update(self):
        where, parameters = self.condition()
        column = self.random.choice(NAMES[1:])
        self.run(f"UPDATE @ SET {column} = ? WHERE {where}", self.value(), *parameters)

    def update_constrained(self):
        conflict, start = self.random.choice(CONFLICTS), self.rowid()
        self.run(f"UPDATE {conflict} @ SET rowid = ? WHERE rowid = ?", self.rowid(), start)
        self.run(
            f"UPDATE {conflict} @ SET k = nullif(k + 1, 9) WHERE rowid BETWEEN ?1 AND ?1 + 20",
            start,
        )

    def delete(self):
        where, parameters = self.condition()
        self.run(f"DELETE FROM @ WHERE ({where}) AND rowid % 4 > 0", *parameters)

    def delete_top(self):
        count = self.random.choice([1, 5, 900])
        self.run("DELETE FROM @ WHERE rowid > (SELECT max(rowid) FROM @) - ?", count)

    def select(self):
        where, parameters = self.condition()
        self.run(f"SELECT rowid, * FROM @ WHERE {where} ORDER BY rowid", *parameters)

    def join(self):
        pick = self.random.choice
        inner, outer = f"a.{pick(NAMES)}", f"o.{pick('irsb')}"
        test = pick([f"{inner} {pick(OPERATORS[:-1])} {outer}", f"{outer} = {inner} COLLATE RTRIM"])
        test += pick(["", "", " AND a.k = 7", " AND a.c IS o.s"])
        self.run(
            "SELECT o.rowid, count(*), sum(a.rowid) "
            f"FROM other o CROSS JOIN @ a ON {test} GROUP BY 1"
        )
        self.run(f"SELECT rowid FROM @ a WHERE {inner} IN (SELECT {outer} FROM other o) ORDER BY 1")

    def transact(self):
        if not self.pair[1].in_transaction:
            self.savepoints = []
            self.pair = self.random.choice(self.pairs)
            self.run("BEGIN")
        elif self.random.random() < 0.35:
            self.run(self.random.choice(["COMMIT", "COMMIT", "ROLLBACK"]))
        elif self.savepoints and self.random.random() < 0.6:
            level = self.random.randrange(len(self.savepoints))
            verb = self.random.choice(["RELEASE", "ROLLBACK TO"])
            self.run(f"{verb} {self.savepoints[level]}")
            del self.savepoints[level + (verb != "RELEASE") :]
        else:
            self.savepoints.append(f"s{len(self.savepoints)}")
            self.run(f"SAVEPOINT {self.savepoints[-1]}")

    def maintain(self):
        chore = self.random.choice(["optimize", "rename", "vacuum", "schema"])
        if chore == "optimize":
            self.pair[0].execute("SELECT sieve_optimize(?)", (self.name,)).fetchall()
        elif chore == "rename":
            self.run("ALTER TABLE @ RENAME TO u")
            self.run("INSERT INTO u(k) VALUES (1)")
            self.run("ALTER TABLE u RENAME TO @")
        elif chore == "schema":
            self.run("PRAGMA writable_schema = RESET")
        elif not self.pair[1].in_transaction:
            self.run("VACUUM")

    def verify(self):
        self.run("SELECT rowid, * FROM @")
        assert self.pair[0].execute("SELECT sieve_check(?)", (self.name,)).fetchall() == [("ok",)]

    def step(self):
        weights = {
            self.insert: 20,
            self.insert_many: 8,
            self.update: 4,
            self.update_constrained: 6,
            self.delete: 4,
            self.delete_top: 3,
            self.select: 12,
            self.join: 2,
            self.transact: 18,
            self.maintain: 2,
            self.verify: 1,
        }
        self.random.choices(list(weights), list(weights.values()))[0]()


@pytest.mark.parametrize(("journal_mode", "encoding"), [("wal", "UTF-8"), ("delete", "UTF-16le")])
def test_a_sieve_table_behaves_as_an_ordinary_one(connect, tmp_path, journal_mode, encoding):
    model = Model(connect, tmp_path, journal_mode, encoding, f"{SEED} {journal_mode}")
    for _ in range(STEPS):
        model.step()
    model.verify()
