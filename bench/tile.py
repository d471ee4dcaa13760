#!/usr/bin/env python3
"""Times the kernels of examples/tile beside the same maths as a plain graph. It needs no PyTorch."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples" / "tile"
CASES = [
    ("add", ["x=f16[4, 8]", "y=f16[4, 8]"]),
    ("add", ["x=f16[1024, 1024]", "y=f16[1024, 1024]"]),
    ("add", ["x=f16[1000, 1]", "y=f32[1001]"]),
    ("softmax", ["x=f16[1024, 1024]"]),
    ("layer_norm", ["x=f32[1024, 768]", "weight=f32[768]", "bias=f32[768]"]),
    ("matmul", ["x=f32[512, 1024]", "y=f32[1024, 512]"]),
]
TYPES = {"none": "none", "true": "bool", "one": "int", "eps": "float", "dims": "list<int>", "row": "list<int>"}
CONSTANTS = """
  %none = torch.constant.none
  %true = torch.constant.bool true
  %one = torch.constant.int 1
  %eps = torch.constant.float 1.0e-05
  %dims = torch.prim.ListConstruct %one : (!torch.int) -> !torch.list<int>
  %width = torch.constant.int 768
  %row = torch.prim.ListConstruct %width : (!torch.int) -> !torch.list<int>
"""
# Each step is a result, an op and its operands.
PLAIN = {
    "add": ["r add.Tensor x y one"],
    "softmax": [
        "a amax x dims true",
        "s sub.Tensor x a one",
        "e exp s",
        "t sum.dim_IntList e dims true none",
        "r div.Tensor e t",
    ],
    "layer_norm": ["r layer_norm x row weight bias eps true"],
    "matmul": ["r mm x y"],
}


def plain_graph(name: str, inputs: list[str]) -> str:
    arguments = ", ".join(f"%{given.partition('=')[0]}: !torch.vtensor" for given in inputs)
    text = f"func.func @{name}({arguments}) -> !torch.vtensor {{{CONSTANTS}"
    for result, op, *operands in map(str.split, PLAIN[name]):
        types = ", ".join(f"!torch.{TYPES.get(operand, 'vtensor')}" for operand in operands)
        text += f"  %{result} = torch.aten.{op} %{', %'.join(operands)} : {types} -> !torch.vtensor\n"
    return text + "  return %r : !torch.vtensor\n}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenon", default="build/bin/tenon")
    parser.add_argument("--target", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5, help="the two take turns, and each one's best median counts")
    options = parser.parse_args()

    def microseconds(file: Path, inputs: list[str]) -> float:
        command = [options.tenon, "run", str(file), "--random-inputs", "--repeat=50", f"--target={options.target}"]
        command += [f"--threads={options.threads}", *(f"--input={given}" for given in inputs)]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        return 1e3 * float(json.loads(output.splitlines()[-1])["median_ms"])

    print("| kernel | inputs | tiles, µs | plain graph, µs | ratio |\n| --- | --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        for name, inputs in CASES:
            files = [EXAMPLES / f"{name}.mlir", Path(folder) / "plain.mlir"]
            files[1].write_text(plain_graph(name, inputs))
            rounds = [[microseconds(file, inputs) for file in files] for _ in range(options.rounds)]
            tiled, plain = map(min, zip(*rounds, strict=True))
            types = ", ".join(given.partition("=")[2] for given in inputs)
            print(f"| {name} | {types} | {tiled:.4g} | {plain:.4g} | {tiled / plain:.2f} |", flush=True)


if __name__ == "__main__":
    main()
