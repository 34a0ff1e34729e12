"""Writes small Parquet files of every type, encoding and codec into the folder given."""

import sys
from pathlib import Path

import pyarrow.parquet as pq

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / name) for name in ("api", "support")]
import parquet_forge as f
import test_parquet_damage as damage
import test_parquet_device as device
import test_parquet_values as values

folder = Path(sys.argv[1])
pages = {"data_page_size": 60, "write_batch_size": 10, "store_schema": False}
flat, nested = values.make_flat_table(30), values.make_nested_table(8)
encodings = ["RLE", "DELTA_BINARY_PACKED", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"]
options = [
    {},
    {"use_dictionary": False, "data_page_version": "2.0", "store_decimal_as_integer": True},
    {"dictionary_pagesize_limit": 40, "use_deprecated_int96_timestamps": True},
    *({"use_dictionary": False, "column_encoding": e} for e in [*encodings, "BYTE_STREAM_SPLIT"]),
]
for table in (flat, nested):
    for name in table.column_names:
        for number, option in enumerate(options):
            path = folder / f"{name}-{number}"
            try:
                pq.write_table(table.select([name]), path, compression="none", **pages, **option)
            except (OSError, NotImplementedError):  # the encoding is not for this type
                path.unlink(missing_ok=True)
for codec in ("snappy", "gzip", "brotli", "zstd", "lz4"):
    pq.write_table(flat.select(["i32", "words"]), folder / codec, compression=codec, **pages)
for codec in ("snappy", "lz4"):
    numbers = device.make_numbers(150)
    for name in numbers.column_names:
        pq.write_table(
            numbers.select([name]),
            folder / f"{name} {codec}",
            compression=codec,
            use_dictionary=False,
            store_schema=False,
        )
pq.write_table(values.make_flat_table(900).select(["flag", "category"]), folder / "long")
extras = {**pages, "store_schema": True, "write_page_index": True, "compression": "none"}
pq.write_table(flat.select(["span", "words"]), folder / "schema and index", **extras)
for code in "fd":
    values.forge_alp(folder / f"alp {code}", code)
for name, (field, data, _) in damage.BAD_PAGES.items():
    f.forge(folder / name, [field], [(2, [f.chunk(2, data)])])
for name, (fields, groups, _) in damage.BAD_FOOTERS.items():
    f.forge(folder / f"footer {name}", fields, groups)
