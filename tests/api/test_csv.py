"""Reading CSV: inference, the ways that people save files, and the refusals."""

import csv
import json
import lzma
import random
import sqlite3
import subprocess

import pytest


@pytest.fixture
def load(db, tmp_path):
    """Imports text or bytes into the table t, and returns its columns and its rows."""

    def load_content(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        (count,) = db.execute(
            "SELECT sieve_import('t', ?, ?)", (str(path), json.dumps(options))
        ).fetchone()
        columns = ", ".join(f"{c[1]} {c[2]}".strip() for c in db.execute("PRAGMA table_info(t)"))
        rows = db.execute("SELECT * FROM t").fetchall()
        assert count == len(rows) or options.get("if_exists") == "append"
        return columns, rows

    return load_content


CLEAN = 'id,city,price\n1,Zürich,1.5\n2,"Wa, DC",\n3,,-20.25\n'
TABLE = (
    "id INTEGER, city TEXT, price REAL",
    [(1, "Zürich", 1.5), (2, "Wa, DC", None), (3, None, -20.25)],
)
SEMICOLONS = "id;city;price\n1;Zürich;1.5\n2;Wa, DC;\n3;;-20.25\n"
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "no last line break": CLEAN[:-1],
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "separator line": "sep=;\r\n" + SEMICOLONS,
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n"),
    "rows of spaces": CLEAN.replace("\n", "\n  \n"),
    "rows of separators": ",,\n" + CLEAN.replace("\n", "\n,,\n"),
    "title": "Prices\n" + CLEAN,
    "titles with commas": "Prices, by city, in francs, 2024\nMade on 1 May, 2024\n\n" + CLEAN,
    "padded title": "Prices,,\nExported,2024-05-01,\n,,\n" + CLEAN,
    "quoted title": '"Prices",,\n,,\n' + CLEAN,
    "title over semicolons": "Prices, 2024\n\n" + SEMICOLONS,
    "comments": "# made by a tool, version 2, today\n# second\n" + CLEAN,
    "all quoted": '"id","city","price"\n"1","Zürich","1.5"\n"2","Wa, DC",""\n"3","","-20.25"\n',
    "spaces": 'id, city, price\n1, Zürich, 1.5\n2, "Wa, DC", \n3, , -20.25\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the data": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "full-width digits": CLEAN.replace("-20.25", "\uff0d\uff12\uff10\uff0e\uff12\uff15\u3000"),
    "no-break spaces": CLEAN.replace("1.5", "\u00a01.5\u00a0"),
    "empty first column": "".join("," + line for line in CLEAN.splitlines(keepends=True)),
}


@pytest.mark.parametrize("way", SAVED)
def test_saved_files_give_the_clean_table(load, way):
    assert load(SAVED[way]) == TABLE


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.encode("cp1252"), {"encoding": "windows-1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "UTF-16"}),
        (SEMICOLONS.replace(";", ":"), {"separator": ":"}),
        (SEMICOLONS.replace(";", "\t"), {"separator": "\\t"}),
        (CLEAN.replace(",\n", ",NA\n").replace(",,", ",\\N,"), {"null": ["NA", "\\N"]}),
        (CLEAN.replace('"', "'"), {"quote": "'"}),
        ('a,b,c\n"x\n' + CLEAN, {"skip": 2}),
        (CLEAN.replace("1.5", '"1,5"').replace("-20.25", '"-20,25"'), {"decimal": ","}),
        (CLEAN.replace("Z", " Z"), {"trim": True}),
        (CLEAN + "Total,,-18.75\n\nSource: us\r\n\n", {"skip_last": 2}),
        (CLEAN.replace("-", "\u2212"), {}),
        (CLEAN.replace("-20.25", "(20.25)"), {"types": {"price": "REAL"}}),
        (CLEAN.replace("-20.25", "20.25-"), {"types": {"price": "REAL"}}),
        (CLEAN.replace("1.5", "$1.5").replace("-20", "-$20"), {"units": "drop"}),
        (SEMICOLONS.replace(".", ",").replace("5\n", "5\u00a0€\n"), {"units": "drop"}),
        (CLEAN.replace("price\n", "price\n,,francs\n"), {"units": "drop"}),
        (CLEAN, {"units": "drop"}),
        (CLEAN, {"chunk_bytes": 1}),
    ],
)
def test_options_give_the_clean_table(load, content, options):
    assert load(content, **options) == TABLE


@pytest.mark.parametrize(
    ("fields", "declared", "values"),
    [
        ("1|-2|+3| 4 |-0", "INTEGER", [1, -2, 3, 4, 0]),
        ("9223372036854775807|-9223372036854775808", "INTEGER", [2**63 - 1, -(2**63)]),
        ("1|9223372036854775808", "TEXT", ["1", "9223372036854775808"]),
        ("1|007", "TEXT", ["1", "007"]),
        ("1|+4930123456", "TEXT", ["1", "+4930123456"]),
        ("1|2.50|.5|5.|1e3|-1.5E-3", "REAL", [1.0, 2.5, 0.5, 5.0, 1000.0, -0.0015]),
        ("1.5|inf|-Infinity|NaN|1e999", "REAL", [1.5, 1e999, -1e999, None, 1e999]),
        ("(1)|2-", "TEXT", ["(1)", "2-"]),
        ("1 kg|2 g", "TEXT", ["1 kg", "2 g"]),
        ("5m|6m", "TEXT", ["5m", "6m"]),
        ("$5|free", "TEXT", ["$5", "free"]),
        ("1|NA|x", "TEXT", ["1", "NA", "x"]),
        ("NA|NA", "", ["NA", "NA"]),
        ("1|x|2", "TEXT", ["1", "x", "2"]),
        ("NA|1|N/A|NULL|.|#DIV/0!", "INTEGER", [None, 1, None, None, None, None]),
        ("true|FALSE|NA", "INTEGER", [1, 0, None]),
        ("true|2", "TEXT", ["true", "2"]),
        ("12E3|7E999|1234", "TEXT", ["12E3", "7E999", "1234"]),
        ("1e+05|3", "REAL", [100000.0, 3.0]),
        ("1.234|2.345", "REAL", [1.234, 2.345]),
        ('"6,186"|"1,299,059"|N/A', "INTEGER", [6186, 1299059, None]),
        ("1 234.5|12'345.25", "REAL", [1234.5, 12345.25]),
        ("2024-01-31|NA|2024-02-01T10:00Z", "TEXT DATE", ["2024-01-31", None, "2024-02-01T10:00Z"]),
        ("03/04/2024|25/03/2024|.", "TEXT DATE DMY", ["2024-04-03", "2024-03-25", None]),
        ("4.3.2024|29.2.2024", "TEXT DATE DMY", ["2024-03-04", "2024-02-29"]),
        ("1/2/2024|12/31/2023 18:05", "TEXT DATE MDY", ["2024-01-02", "2023-12-31 18:05:00"]),
        ("1/1/2024 12:05:09.5 AM", "TEXT DATE", ["2024-01-01 00:05:09.5"]),
        ("2024/3/4 6:05 pm|2024年3月4日", "TEXT DATE", ["2024-03-04 18:05:00", "2024-03-04"]),
        ('"March 4, 2024"|5-Sep-2024', "TEXT DATE", ["2024-03-04", "2024-09-05"]),
        ("25/03/2024|29/02/2023", "TEXT", ["25/03/2024", "29/02/2023"]),
        ("25/03/2024|7", "TEXT", ["25/03/2024", "7"]),
        ("1.2.10|1.2.11", "TEXT", ["1.2.10", "1.2.11"]),
        ("Nan|Inf", "TEXT", ["Nan", "Inf"]),
        ("9007199254740993|0.5", "NUMERIC", [9007199254740993, 0.5]),
        ("1.50|x| y ", "TEXT", ["1.50", "x", " y "]),
        ('1|""|', "INTEGER", [1, None, None]),
        ('x|""|', "TEXT", ["x", "", None]),
        ("|", "", [None, None]),
        ("0x10|1e|-|.", "TEXT", ["0x10", "1e", "-", "."]),
        ("192.168.100.200", "TEXT", ["192.168.100.200"]),
        ('"1,234.5"|"2,000"', "REAL", [1234.5, 2000.0]),
        ('"a ""b"""|5" nail|"c\r\nd"', "TEXT", ['a "b"', '5" nail', "c\r\nd"]),
    ],
)
def test_inference(load, fields, declared, values):
    columns, rows = load("k,v\n" + "".join(f"k,{field}\n" for field in fields.split("|")))
    assert columns == f"k TEXT, v {declared}".strip()
    assert repr([row[1] for row in rows]) == repr(values)


def test_reals_are_rounded_correctly(load):
    chance = random.Random(1)
    texts = [
        f"{chance.uniform(-1, 1) * 10 ** chance.randint(-30, 30):.{i % 22}e}" for i in range(3000)
    ]
    texts += ["5e-324", "1.7976931348623157e308", "0." + "3" * 60]
    assert load("x\n" + "\n".join(texts))[1] == [(float(text),) for text in texts]


def test_integers_of_every_length(load):
    numbers = [n for power in range(19) for n in (10**power - 1, 10**power, 7**power, -(7**power))]
    assert load("x,y\n" + "".join(f"{n},{n}\n" for n in numbers))[1] == [(n, n) for n in numbers]


def test_digits_that_are_no_integer_in_long_rows(load):
    _, rows = load(
        "a,b,c,d,e\n" + '1,999,2,,"3"\r\n7,8,02,5,4\n' * 40, null="999", types={"e": "INT"}
    )
    assert rows == [(1, None, "2", None, 3), (7, 8, "02", 5, 4)] * 40


def test_the_last_row_counts_for_the_type(load):
    columns, rows = load("a,b,c\n" + "1,1,\n" * 50000 + "007,1.5,2\n", chunk_bytes=100000)
    assert columns == "a TEXT, b REAL, c INTEGER"
    assert repr([rows[0], rows[-1]]) == repr([("1", 1.0, None), ("007", 1.5, 2)])


@pytest.mark.parametrize("chunk_bytes", [1, 3000, 1 << 30])
def test_blocks_never_cut_a_quoted_field(load, tmp_path, chunk_bytes):
    chance = random.Random(2)
    rows = [
        (i, "x" + "".join(chance.choices('ab,"\n\r é', k=chance.randint(0, 30))))
        for i in range(500)
    ]
    with (tmp_path / "made").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("i", "text"), *rows])
    assert load((tmp_path / "made").read_bytes(), chunk_bytes=chunk_bytes)[1] == rows


@pytest.mark.parametrize(
    ("content", "options", "table"),
    [
        ("1,x\n2,y\n", {"header": False}, ("c0 INTEGER, c1 TEXT", [(1, "x"), (2, "y")])),
        ("1,2\n3,4\n", {"header": True}, ("1 INTEGER, 2 INTEGER", [(3, 4)])),
        ("n,2019,2020\nx,3,4\n", {}, ("n TEXT, 2019 INTEGER, 2020 INTEGER", [("x", 3, 4)])),
        (",a\n0,x\n1,y\n", {}, ("c0 INTEGER, a TEXT", [(0, "x"), (1, "y")])),
        ("a,A,a_2\nx,y,z\n", {}, ("a TEXT, A_3 TEXT, a_2 TEXT", [("x", "y", "z")])),
        ("a,b\nTotal,1\n", {"skip_last": 0}, ("a TEXT, b INTEGER", [("Total", 1)])),
        ("a,b\nTotal,1\nTotal,2\n", {}, ("a TEXT, b INTEGER", [("Total", 1), ("Total", 2)])),
        (",,v\na,b,c\n", {"header": True}, ("c0 TEXT, c1 TEXT, v TEXT", [("a", "b", "c")])),
        (
            "#n,v\na,NA\nb,1\nc,2\n",
            {"null": "NA"},
            ("#n TEXT, v INTEGER", [("a", None), ("b", 1), ("c", 2)]),
        ),
        ("a\n1\nNA\n", {"null": []}, ("a TEXT", [("1",), ("NA",)])),
        ("a\n5%\n", {"units": "keep"}, ("a TEXT", [("5%",)])),
        ("a\nkg\n1\n2\n", {"units": "keep"}, ("a TEXT", [("kg",), ("1",), ("2",)])),
        ('a,b\n"$1,234.50",12kg\n', {"units": "drop"}, ("a REAL, b INTEGER", [(1234.5, 12)])),
        ("a\n($5)\n", {"units": "drop", "types": {"a": "REAL"}}, ("a REAL", [(-5.0,)])),
        ("a,b\n", {}, ("a, b", [])),
        ('a\n1\n\n""\n2\n', {}, ("a INTEGER", [(1,), (None,), (None,), (2,)])),
        ("a\r\nx\r\n\r\ny\r\n\r\n", {"chunk_bytes": 1}, ("a TEXT", [("x",), (None,), ("y",)])),
        (
            "name,\nann,red\nbob,blue\ncy,red\n",
            {},
            ("name TEXT, c1 TEXT", [("ann", "red"), ("bob", "blue"), ("cy", "red")]),
        ),
        (",v\na,x\nb,x\n", {}, ("c0 TEXT, v TEXT", [("a", "x"), ("b", "x")])),
        (
            "n,\nann,red\nbob,blue\n",
            {"header": True},
            ("n TEXT, c1 TEXT", [("ann", "red"), ("bob", "blue")]),
        ),
        (
            "n,,\na,b,c\nd,e,f\n",
            {"header": True},
            ("n TEXT, c1 TEXT, c2 TEXT", [tuple("abc"), tuple("def")]),
        ),
        (
            "n,,\na,1,c\nd,2,f\n",
            {},
            ("n TEXT, c1 INTEGER, c2 TEXT", [("a", 1, "c"), ("d", 2, "f")]),
        ),
        ("Sales, March\nn,v\na,1\nb,2\n", {}, ("n TEXT, v INTEGER", [("a", 1), ("b", 2)])),
        ("# Sales, March\nn,v\na,b\nc,d\n", {}, ("n TEXT, v TEXT", [("a", "b"), ("c", "d")])),
        ("n ,v \na,b\nc,d\n", {}, ("n TEXT, v TEXT", [("a", "b"), ("c", "d")])),
        ("# x,y\n1,2\n", {}, ("# x INTEGER, y INTEGER", [(1, 2)])),
        ("n,v\n\na,\nc,1\n", {}, ("n TEXT, v INTEGER", [("a", None), ("c", 1)])),
        ("n,v,\na,b,\nc,d,\n", {}, ("n TEXT, v TEXT", [("a", "b"), ("c", "d")])),
        ("n,v\n\na,b\nc,d\n", {"header": True}, ("n TEXT, v TEXT", [("a", "b"), ("c", "d")])),
        ("x,y\n1,2\n# note\n3,4\n", {}, ("x INTEGER, y INTEGER", [(1, 2), (3, 4)])),
        ("x,y\n1,2\n#a, b\n3,4\n", {"comment": "#"}, ("x INTEGER, y INTEGER", [(1, 2), (3, 4)])),
        ("x,y\na,2\n# of b,4\n", {"comment": ""}, ("x TEXT, y INTEGER", [("a", 2), ("# of b", 4)])),
        ("s,2022\na,-29.1\nb,14.6\n", {}, ("s TEXT, 2022 REAL", [("a", -29.1), ("b", 14.6)])),
        ("2021,2020,s\n1,2,a\n", {}, ("2021 INTEGER, 2020 INTEGER, s TEXT", [(1, 2, "a")])),
        ("s,1/22/20\na,1\n", {}, ("s TEXT, 1/22/20 INTEGER", [("a", 1)])),
        ("a\tb\n1.234\t1,5\n", {"types": {"b": "TEXT"}}, ("a REAL, b TEXT", [(1.234, "1,5")])),
        ("a;b\n1,234;2,5\n", {}, ("a REAL, b REAL", [(1.234, 2.5)])),
        ('a,b\n"1,234",2.5\n', {}, ("a INTEGER, b REAL", [(1234, 2.5)])),
        ("k;v\na;1 234,5\n", {}, ("k TEXT, v REAL", [("a", 1234.5)])),
        ('a\n"101,205,310"\n', {"thousands": ","}, ("a INTEGER", [(101205310,)])),
        ("d\n4.3.2024\n", {"date_format": "%d.%m.%Y"}, ("d TEXT DATE DMY", [("2024-03-04",)])),
        ("d\n4/3/69\n", {"date_format": "MDY"}, ("d TEXT DATE MDY", [("1969-04-03",)])),
        ("d\n24/03/04\n", {"date_format": "YMD"}, ("d TEXT DATE YMD", [("2024-03-04",)])),
        ("d\n4/3/2024\n", {"types": {"d": "TEXT"}}, ("d TEXT", [("4/3/2024",)])),
        ('"a","b"\n"1",2\n', {}, ("a INTEGER, b INTEGER", [(1, 2)])),
        ('a,b\n"1","x"\n', {}, ("a INTEGER, b TEXT", [(1, "x")])),
        ("a\nx;y\nz\nw\n", {}, ("a TEXT", [("x;y",), ("z",), ("w",)])),
        ('a\tb\n"x" y\t1\n', {"quote": ""}, ("a TEXT, b INTEGER", [('"x" y', 1)])),
        ("a;b\n1.234,5;2.000\n", {"decimal": ","}, ("a REAL, b INTEGER", [(1234.5, 2000)])),
        ("a;b\n1,234;x\n", {"decimal": ","}, ("a REAL, b TEXT", [(1.234, "x")])),
        ("a;b\n1,234;x\n", {"decimal": "."}, ("a INTEGER, b TEXT", [(1234, "x")])),
        ("a,b\n1 234,x\n", {"thousands": " "}, ("a INTEGER, b TEXT", [(1234, "x")])),
        ("a,b\n1,007\n", {"types": {"A": "TEXT", "b": "INT"}}, ("a TEXT, b INT", [("1", 7)])),
        ("Cities\n\na,b\nx,y\nz,w\n", {}, ("a TEXT, b TEXT", [("x", "y"), ("z", "w")])),
    ],
)
def test_shapes(load, content, options, table):
    assert load(content, **options) == table


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "data.csv is empty"),
        ("a,b\n1,2\n3\n4,5\n", {}, "data.csv, line 3: the row has fewer fields"),
        ('a,b\r\n"x\r\ny",2\r\n3,4,5\r\n6,7\r\n', {}, "line 4: the row has more fields"),
        ("a,b,c\nx,1,\nSmith, J,2,\ny,3,\n", {}, "line 3: the row has more fields"),
        ("a,b\n" + "1,2\n" * 9000 + "3", {"chunk_bytes": 9000}, "line 9002: the row has fewer"),
        ('a,b\n1,2\n3,"cut sho', {}, "line 3: a quote opens a field and is never closed"),
        ('a,b\n1,"Big" Apple\n2,"x"\n', {}, "line 2: text follows the quote.*option quote"),
        ("a,b\n1,x\n2,é\n".encode("cp1252"), {}, "line 3: .*not UTF-8; set the option encoding"),
        (CLEAN.encode("utf-16"), {}, "option encoding"),
        ("a,b\n1,2\n".encode("utf-16-le"), {}, "option encoding"),
        (CLEAN, {"encoding": "ASCII"}, "line 2: the text is not ASCII"),
        (CLEAN, {"encoding": "martian"}, 'encoding "martian" is unknown'),
        (lzma.compress(b"a,b\n"), {}, "is a xz file"),
        ("1,2\n3,4\n", {}, "line 1: .*option header"),
        ("bob,3\nann,4\n", {}, "line 1: .*option header"),
        ("a;b\nx;2\ny;1,234\n", {}, "line 3: '1,234' in column \"b\".*option decimal"),
        ('a,b\nx,"1,2"\n', {}, "line 2: '1,2' in column \"b\".*option decimal"),
        ("a\n1\n(2)\n", {}, "line 3: '.2.' .*for a negative number"),
        ("a,b\n,(kg)\nx,1\ny,2\n", {}, "line 2: .*row of units.*option units"),
        ("a,b\nvolts,amps\n1,1\n2,2\n", {}, "line 2: .*row of units"),
        ("a\n1\n2.5 %\n", {}, "line 3: '2.5 %' .*number with a unit.*option units"),
        ("a\n$1\n", {"types": {"a": "REAL"}}, "line 2: .*'.1' .*option units"),
        ("a\tb\n1.234\t1,5\n", {}, "line 2: '1.234' .*may be 1.234 or 1234.*option decimal"),
        ("a;b\nx;1.5\ny;2,5\n", {}, "line 3: '2,5' .*option decimal"),
        ("a;b\n1.25;1,5\n", {}, "line 2: '1,5' .*option decimal"),
        ('a\n"101,205,310"\n"412,520"\n', {}, "one number or a list.*option thousands"),
        ("d\n1.1.2024\n4.3.2024\n", {}, "line 3: .*2024-03-04 or 2024-04-03.*option date_format"),
        ("d\n25/03/2024\n03/25/2024\n", {}, "line 3: '03/25/2024' .*another order"),
        (
            "d\n1/2/2024\n25/03/2024\n",
            {"date_format": "MDY"},
            "line 3: '25/03/2024' .*another order",
        ),
        ("d\n25/03/24\n", {}, "line 2: .*without its century.*option date_format"),
        ("d\n1\n", {"date_format": "ISO"}, "date_format must be"),
        ("2024-01-01,x\n2024-01-02,y\n", {}, "line 1: .*option header"),
        ("ann,1990,2001\nbob,1985,2003\n", {}, "line 1: .*option header"),
        ("bob,2000\nann,35\n", {}, "line 1: .*option header"),
        ("x,y\n1,2\n# note, later\n3,4\n", {}, "line 3: .*option comment"),
        (",Q1,\nn,a,b\nx,1,2\ny,3,4\n", {}, "line 2: .*second header.*option skip"),
        ("Region,Sales,\nn,a,b\nx,1,2\ny,3,4\n", {}, "line 2: .*second header"),
        ("Sales,March\nn,v\na,1\nb,2\n", {}, "line 2: .*second header"),
        ("Sales, March\nn,v\na,b\nc,d\n", {}, "line 1: .*header or a title"),
        ("n,,\na,b,c\nd,e,f\n", {}, "line 1: .*header or a title"),
        ('[{"a":1},{"a":2}]', {}, "is a JSON file.*option format"),
        (CLEAN + CLEAN, {}, "line 5: 'id' .*repeats the header"),
        (CLEAN + "TOTAL,,-18.75\n", {}, "line 5: .*looks like a total.*skip_last"),
        (CLEAN, {"skip_last": 4}, "would leave out all"),
        ("a;b,c\nx;y,z\n", {}, "both ',' and ';'.*option separator"),
        ("Cities\na,b\nx,y\nz,w\n", {}, "line 1: .*a title.*option skip"),
        ("a,b\n1,2\nnil,3\n", {"types": {"a": "INTEGER"}}, "line 3: .*'nil'.*option null"),
        ('a,b\n1,"' + "x\n" * (3 << 20), {"pass_bytes": 1000}, "line 2: .*longer than pass_bytes"),
        (",".join(f"c{i}" for i in range(2001)), {}, "2001 columns, and SQLite allows 2000"),
        (CLEAN, {"separator": ";;"}, "separator must be one ASCII character"),
        (CLEAN, {"separator": '"'}, "must differ"),
        (CLEAN, {"decimal": "x"}, "decimal must be"),
        (CLEAN, {"thousands": ",", "decimal": ","}, "thousands must be"),
        (CLEAN, {"null": 1}, "null must be a string"),
        (CLEAN, {"header": "yes"}, "header must be true or false"),
        (CLEAN, {"skip": -1}, "skip must be an integer from 0"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_refusals_name_the_place_and_the_cure(db, load, content, options, message):
    with pytest.raises(sqlite3.Error, match=message):
        load(content, **options)
    assert db.execute("SELECT count(*) FROM sqlite_schema").fetchone() == (0,)
    assert not db.in_transaction


WORDS = "first,last,city\nAnn,Lee,Rome\nBob,Ray,Oslo\n"


@pytest.mark.parametrize(
    ("above", "table"),
    [
        ("Name,,Place\n", WORDS),
        (",Name,Place\n", WORDS),
        ("Name,Name,Place\n", WORDS),
        ('"Name","","Place"\n', '"first","last","city"\n"Ann","Lee","Rome"\n"Bob","Ray","Oslo"\n'),
        ("Name,,Place\n", WORDS.replace("city\n", "\n\n")),
        ("People,by city,\n", WORDS),
        ("People,by city,today\n\n", WORDS),
        ("name,\n", "first,city\nAnn,Rome\nBob,Oslo\n"),
        ("name;\n", "first;city\nAnn;Rome\nBob;Oslo\n"),
        ("name,\n", "first,city\n"),
        ("Name,,Year\n", "first,last,2022\nAnn,Lee,1.5\n"),
    ],
)
def test_a_row_above_the_names_is_not_taken_for_them(load, above, table):
    with pytest.raises(sqlite3.Error, match=r"line 1: .*title.*two header rows.*option skip"):
        load(above + table)
    lines = filter(None, table.replace(";", ",").splitlines())
    names, *rows = csv.reader(lines)
    columns, loaded = load(above + table, skip=above.count("\n"))
    assert columns.startswith(names[0])
    assert [[str(value) for value in row] for row in loaded] == rows


def test_an_export_with_repeated_or_empty_names_is_no_pair_of_headers(db, load, tmp_path):
    for names in (("a", "a"), ("a", "")):
        sql = "SELECT 'x' AS [{}], 'y' AS [{}] FROM (VALUES (1), (2))".format(*names)
        db.execute("SELECT sieve_export(?, ?)", (sql, str(tmp_path / "out.csv")))
        assert load((tmp_path / "out.csv").read_bytes())[1] == db.execute(sql).fetchall()
        db.execute("DROP TABLE t")


def test_tomorrows_file_loads_like_todays(load):
    load("zip,price,later\n01234,1.5,\n")
    columns, rows = load("later,PRICE,zip\n7,2,99999\n", if_exists="append")
    assert columns == "zip TEXT, price REAL, later"
    assert repr(rows) == repr([("01234", 1.5, None), ("99999", 2.0, 7)])


def test_the_declared_type_remembers_how_dates_are_written(load):
    load("day,iso,note,flag\n25/03/2024,2024-03-25,x,true\n")
    _, rows = load("day,iso,note,flag\n03/04/2024,NA,03/04/2024,false\n", if_exists="append")
    assert rows[1] == ("2024-04-03", None, "03/04/2024", 0)
    with pytest.raises(sqlite3.Error, match=r"line 2: .03/25/2024. .*another order"):
        load("day\n03/25/2024\n", if_exists="append")


@pytest.mark.parametrize("first", ["25/03/2024", "2024-03-25"])
@pytest.mark.parametrize("number", ["45376", "45376.75", "20240325", "03252024"])
def test_a_column_of_dates_refuses_numbers(db, load, tmp_path, first, number):
    load(f"day\n{first}\n")
    with pytest.raises(sqlite3.Error, match=f"line 3: .*day.* cannot hold '{number}'.*as dates"):
        load(f"day\n{first}\n{number}\n", if_exists="append")
    path = tmp_path / "more.json"
    path.write_text(json.dumps({"day": float(number)}))
    with pytest.raises(sqlite3.Error, match=r"day.* cannot hold the numbers of .*more\.json"):
        db.execute("""SELECT sieve_import('t', ?, '{"if_exists": "append"}')""", (str(path),))
    assert db.execute("SELECT * FROM t").fetchall() == [("2024-03-25",)]


def test_one_file_of_a_glob_settles_the_dates_of_the_others(db, tmp_path):
    for name, row in (("1", "01/03/2024,NA"), ("2", "25/03/2024,7")):
        (tmp_path / f"{name}.csv").write_text(f"day,n\n{row}\n")
    db.execute("SELECT sieve_import('t', ?)", (str(tmp_path / "*.csv"),))
    assert db.execute("SELECT * FROM t").fetchall() == [("2024-03-01", None), ("2024-03-25", 7)]


@pytest.mark.parametrize(
    ("first", "last", "declared", "values"),
    [
        ("1", "x", "TEXT", ["1", "x"]),
        ("1", '"1.10"', "TEXT", ["1", "1.10"]),
        ("1", "1,5", "REAL", [1.0, 1.5]),
        ("1.234", "1.234,5", "REAL", [1234.0, 1234.5]),
        ("NA", "5", "INTEGER", [None, 5]),
        ("", "NA", "", [None, "NA"]),
        ("1e3", "0.5", "REAL", [1000.0, 0.5]),
        ("true", "maybe", "TEXT", ["true", "maybe"]),
        ("1/2/2024", "1/13/2024", "TEXT DATE MDY", ["2024-01-02", "2024-01-13"]),
        ("13/1/2024", "never", "TEXT", ["13/1/2024", "never"]),
    ],
)
@pytest.mark.parametrize("setting", ["BEGIN", "CREATE TABLE other(x)", "PRAGMA journal_mode = OFF"])
def test_a_late_row_corrects_the_guess(db, load, setting, first, last, declared, values):
    db.executescript(f"{setting}; CREATE TABLE IF NOT EXISTS other(x)")
    columns, rows = load("k;v\n" + f"k;{first}\n" * 1100 + f"k;{last}\n", chunk_bytes=8000)
    assert columns == f"k TEXT, v {declared}".strip()
    assert repr([row[1] for row in rows]) == repr(values[:1] * 1100 + values[1:])


def test_a_late_row_corrects_an_append(db, load):
    db.execute("CREATE TABLE t(k, v REAL)")
    content = "k;v\n" + "k;1.234\n" * 1100 + "k;1,5\n"
    _, rows = load(content, chunk_bytes=8000, if_exists="append")
    assert rows == [("k", 1234.0)] * 1100 + [("k", 1.5)]


@pytest.mark.parametrize("declared", ["STRING", "DATE", ""])
def test_a_column_that_takes_anything_keeps_words_among_text(db, load, declared):
    db.execute(f"CREATE TABLE t(text {declared}, day {declared})")
    content = "text,day\n" + "NA,NA\ntrue,25/03/2024\n" * 600 + "Peru,NA\n2.5,NA\n"
    _, rows = load(content, chunk_bytes=8000, if_exists="append")
    assert rows == [("NA", None), ("true", "2024-03-25")] * 600 + [("Peru", None), (2.5, None)]


def test_a_file_is_read_once(db, load):
    content = "k,v\n" + "key,1.5\n" * 50000
    load(content, chunk_bytes=80000)
    (read,) = db.execute("SELECT bytes FROM sieve_profile WHERE operation = 'read'").fetchone()
    assert len(content) <= read < 1.2 * len(content)


def test_a_file_without_a_header_fills_a_table_in_order(db, load):
    db.execute("CREATE TABLE t(id INTEGER, day DATE, note TEXT)")
    _, rows = load("1|2024-01-02| x |\n2|2024-01-03|y|\n", header=False, if_exists="append")
    assert rows == [(1, "2024-01-02", " x "), (2, "2024-01-03", "y")]


def test_a_pipe(shell, library):
    sql = "SELECT sieve_import('t', '/dev/stdin'); SELECT sum(price) FROM t"
    command = [shell, ":memory:", f".load {library}", sql]
    done = subprocess.run(command, input=CLEAN.encode(), capture_output=True, check=True)
    assert (done.stdout, done.stderr) == (b"3\n-18.75\n", b"")


def test_flights_as_csv_and_as_parquet_are_the_same_table(db, shared_data, tmp_path):
    folder = shared_data / "nycflights13"
    (tmp_path / "flights.csv").write_bytes(
        lzma.decompress((folder / "flights.csv.xz").read_bytes())
    )
    for table, path in (("a", tmp_path / "flights.csv"), ("b", folder / "flights.parquet")):
        assert db.execute("SELECT sieve_import(?, ?)", (table, str(path))).fetchone() == (336776,)
        assert db.execute(f"SELECT round(avg(arr_delay), 3) FROM {table}").fetchone() == (6.895,)
    for query in (
        "SELECT name, replace(type, ' DATE', '') FROM pragma_table_info('{}')",
        "SELECT * FROM {}",
    ):
        pairs = zip(db.execute(query.format("a")), db.execute(query.format("b")), strict=True)
        assert all(a == b for a, b in pairs)
