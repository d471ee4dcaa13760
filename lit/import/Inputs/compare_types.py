"""Compares inferred types with the recorded ones, at the sizes of the export's example."""

import json
import re
import subprocess
import sys
import zipfile

DTYPES = {5: "int64", 6: "float16", 7: "float32", 8: "float64", 10: "complex64", 12: "bool", 13: "bfloat16"}


def example_size(size):
    return size["as_expr"]["hint"]["as_int"] if "as_expr" in size else size["as_int"]


for path in sys.argv[1:]:
    with zipfile.ZipFile(path) as archive:
        program = json.loads(archive.read("archive/models/model.json"))
    graph = program["graph_module"]["graph"]
    recorded = graph["tensor_values"]
    inputs = [value["as_tensor"]["name"] for value in graph["inputs"] if "as_tensor" in value]
    graph["tensor_values"] = {name: recorded[name] for name in inputs}
    symbols = {}
    for size in (size for name in inputs for size in recorded[name]["sizes"] if "as_expr" in size):
        text = size["as_expr"]["expr_str"]
        # The only derived size is 2*k + 1.
        symbols[re.search(r"'(\w+)'", text)[1]] = example_size(size) // (1 if text.startswith("Symbol") else 2)
    printed = subprocess.check_output(["tenon", "infer", "--json", "-"], input=json.dumps(program).encode())
    inferred = json.loads(printed)["functions"][0]["values"]
    for name, meta in recorded.items():
        found = (inferred[name]["dtype"], [eval(str(size), symbols) for size in inferred[name]["shape"]])
        expected = DTYPES[meta["dtype"]], [example_size(size) for size in meta["sizes"]]
        assert found == expected, (path, name, found, expected)
