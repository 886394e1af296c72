"""Prints Avro records that follow each other in a file, as JSON Lines: SCHEMA FILE."""

import importlib
import json
import sys
from pathlib import Path


def main(schema: Path, records: Path) -> None:
    # By name, since only Debian's interpreter has them.
    avro_io, avro_schema = (importlib.import_module(f"avro.{name}") for name in ("io", "schema"))
    reader = avro_io.DatumReader(avro_schema.parse(schema.read_text()))
    with records.open("rb") as file:
        while file.tell() < records.stat().st_size:
            print(json.dumps(reader.read(avro_io.BinaryDecoder(file)), default=str))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
