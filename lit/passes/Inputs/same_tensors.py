"""Fails unless two safetensors files hold the same tensors, up to rounding. NaNs and signs of zero must agree."""

import json
import math
import struct
import sys
from pathlib import Path

CODES = {"F32": "f", "F64": "d", "I64": "q", "BOOL": "?"}


def read(path: str) -> dict[str, tuple[str, list[int], list[float]]]:
    content = Path(path).read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    tensors = {}
    for name, entry in json.loads(content[8:start]).items():
        first, end = (start + offset for offset in entry["data_offsets"])
        values = [value for (value,) in struct.iter_unpack("<" + CODES[entry["dtype"]], content[first:end])]
        tensors[name] = (entry["dtype"], entry["shape"], values)
    return tensors


def agree(a: float, b: float) -> bool:
    if math.isnan(a) or a == b == 0:
        return math.isnan(b) if math.isnan(a) else math.copysign(1, a) == math.copysign(1, b)
    return math.isclose(a, b, rel_tol=1e-5, abs_tol=1e-6)


expected, found = read(sys.argv[1]), read(sys.argv[2])
assert expected and expected.keys() == found.keys()
for name, (dtype, shape, values) in expected.items():
    same = (dtype, shape) == found[name][:2] and all(map(agree, values, found[name][2]))
    assert same, f"{name} is {found[name]}, not {expected[name]}"
