"""Builds Parquet files field by field: the old, odd and damaged ones that no writer here makes.

A Thrift struct is a dict from field id to value, with the ids of parquet.thrift.
"""

import itertools
import struct

BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED = range(8)
REQUIRED, OPTIONAL, REPEATED = range(3)
PLAIN, RLE, BIT_PACKED, RLE_DICTIONARY, ALP = 0, 3, 4, 8, 10
UTF8, MAP, MAP_KEY_VALUE, LIST, DECIMAL, UINT_32, INTERVAL = 0, 1, 2, 3, 5, 13, 21


class Long(int):
    """An i64, where a plain int is an i32."""


def varint(number):
    low, rest = number & 127, number >> 7
    return bytes([low | 128]) + varint(rest) if rest else bytes([low])


def thrift(value):
    """The compact protocol's type number and bytes for a value."""
    if isinstance(value, bool):
        return 2 - value, b""
    if isinstance(value, int):
        return 5 + isinstance(value, Long), varint(value << 1 ^ value >> 63)
    if isinstance(value, str):
        return thrift(value.encode())
    if isinstance(value, bytes):
        return 8, varint(len(value)) + value
    if isinstance(value, list):
        items = [thrift(item) for item in value]
        head = bytes([0xF0 | (items[0][0] if items else 12)]) + varint(len(items))
        return 9, head + b"".join(data for _, data in items)
    fields = [(number, *thrift(item)) for number, item in sorted(value.items()) if item is not None]
    return 12, b"".join(bytes([kind]) + varint(2 * n) + data for n, kind, data in fields) + b"\0"


def leaf(name, kind=INT32, repetition=REQUIRED, converted=None, more=None):
    return [{1: kind, 3: repetition, 4: name, 6: converted, **(more or {})}]


def group(name, repetition, *children, converted=None):
    head = {3: repetition, 4: name, 5: len(children), 6: converted}
    return [head] + [node for child in children for node in child]


def integers(*values):
    return struct.pack(f"<{len(values)}i", *values)


def strings(*values):
    return b"".join(integers(len(value)) + value for value in values)


def levels(*values):
    runs = b"".join(bytes([2, value]) for value in values)
    return integers(len(runs)) + runs


def alp_vector(code, deltas, width=0, base=0, powers=(0, 0), exceptions=()):
    """`code` is struct's for the real. Exceptions are pairs of a place and a value."""
    head = struct.pack(f"<BBH{'i' if code == 'f' else 'q'}B", *powers, len(exceptions), base, width)
    packed = sum(delta << width * i for i, delta in enumerate(deltas))
    tail = [struct.pack("<H", place) for place, _ in exceptions]
    tail += [struct.pack(f"<{code}", value) for _, value in exceptions]
    return head + packed.to_bytes((len(deltas) * width + 7) // 8, "little") + b"".join(tail)


def alp_page(count, *vectors, logarithm=3):
    offsets = itertools.accumulate(map(len, vectors[:-1]), initial=4 * len(vectors))
    return page(
        count, bytes([0, 0, logarithm]) + integers(count, *offsets) + b"".join(vectors), ALP
    )


def page(count, body, encoding=PLAIN, level_encoding=RLE, header=None):
    details = {1: count, 2: encoding, 3: level_encoding, 4: level_encoding}
    return thrift({1: 0, 2: len(body), 3: len(body), 5: details, **(header or {})})[1] + body


def dictionary_page(count, body):
    return thrift({1: 2, 2: len(body), 3: len(body), 7: {1: count, 2: PLAIN}})[1] + body


def chunk(count, pages, metadata=None, outer=None):
    """One leaf's pages, with fields for its ColumnMetaData and its ColumnChunk."""
    return count, pages, metadata or {}, outer or {}


def forge(path, fields, groups, footer=None):
    """Writes a file. Each row group is a pair: its count of rows, and a chunk() for each leaf."""
    schema = group("root", None, *fields)
    leaves = [node for node in schema if 1 in node]
    data, row_groups = b"PAR1", []
    for rows, chunks in groups:
        columns = []
        for node, (count, pages, metadata, outer) in zip(leaves, chunks, strict=False):
            start, size = Long(len(data)), Long(len(pages))
            known = {1: node[1], 2: [PLAIN], 3: [node[4]], 4: 0, 5: Long(count), 6: size, 7: size}
            columns.append({2: start, 3: {**known, 9: start, **metadata}, **outer})
            data += pages
        row_groups.append({1: columns, 2: Long(0), 3: Long(rows)})
    total = Long(sum(rows for rows, _ in groups))
    tail = thrift({1: 1, 2: schema, 3: total, 4: row_groups, **(footer or {})})[1]
    path.write_bytes(data + tail + integers(len(tail)) + b"PAR1")
    return path
