"""Checks that each folder includes only itself, the public headers and the folders below it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BELOW = {
    "support": [],
    "sym": ["support"],
    "dialect": ["sym"],
    "dtype_rules": ["dialect"],
    "import": ["dialect"],
    "infer": ["dtype_rules"],
    "passes": ["infer"],
    "decompose": ["passes"],
    "pipeline": ["decompose"],
    "loops": ["decompose"],
    "runtime": ["support"],
    "llvm": ["loops", "runtime", "import"],
    "service": ["import", "pipeline", "llvm"],
    "api": ["service"],
    "cli": ["service"],
}


def reachable(folder):
    return {folder}.union(*(reachable(lower) for lower in BELOW[folder]))


def faults(path):
    parts = path.relative_to(ROOT).parts
    folder = parts[1] if parts[0] == "src" else parts[0]
    for included in re.findall(r'^#include ["<]([\w-]+)/', path.read_text(), re.MULTILINE):
        if (included in BELOW and included not in reachable(folder)) or (included == "llvm-c" and folder != "llvm"):
            yield f"{path.relative_to(ROOT)} may not include from {included}/"


sources = [path for top in ("src", "dialect", "dtype_rules") for path in (ROOT / top).rglob("*.[ch]")]
assert sources
sys.exit("\n".join(fault for path in sources for fault in faults(path)) or None)
