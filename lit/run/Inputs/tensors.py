"""Writes a safetensors file: tensors.py PATH NAME=DTYPE:SIZES[:VALUES]...

As in x=F32:2,3:1,2,3. The values repeat until the tensor is full, and are 1 if none is given.
"""

import itertools
import json
import math
import struct
import sys
from pathlib import Path

CODES = {"F32": "f", "F64": "d", "I64": "q", "BOOL": "B"}


def main() -> None:
    header = {}
    data = b""
    for argument in sys.argv[2:]:
        name, description = argument.split("=")
        dtype, sizes, values = [*description.split(":"), "1"][:3]
        shape = [int(size) for size in sizes.split(",") if size]
        numbers = [float(value) if dtype.startswith("F") else int(value) for value in values.split(",")]
        count = math.prod(shape)
        elements = struct.pack(f"<{count}{CODES[dtype]}", *itertools.islice(itertools.cycle(numbers), count))
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(data), len(data) + len(elements)]}
        data += elements
    text = json.dumps(header).encode()
    Path(sys.argv[1]).write_bytes(struct.pack("<Q", len(text)) + text + data)


if __name__ == "__main__":
    main()
