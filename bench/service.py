#!/usr/bin/env python3
"""Measures `tenon serve` and `tenon lsp`. The peer of `op/infer` is FakeTensor, if PyTorch is installed."""

import argparse
import json
import os
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

Json = dict[str, Any]


def message(method: str, params: Json, number: int | None = 1) -> bytes:
    identity = {} if number is None else {"id": number}
    return json.dumps({"jsonrpc": "2.0", **identity, "method": method, "params": params}).encode()


def tensor(*shape: int | str, dtype: str = "float32") -> Json:
    return {"dtype": dtype, "shape": shape}


def calls(n: int | str) -> list[tuple[str, list[Any]]]:
    return [
        ("aten.add.Tensor", [tensor(n, 128, 768), tensor(768, dtype="float16")]),
        ("aten.linear.default", [tensor(n, 128, 768), tensor(3072, 768), tensor(3072)]),
        ("aten.view.default", [tensor(n, 128, 768), [-1, 12, 64]]),
        ("aten.softmax.int", [tensor(n, 12, 128, 128), -1]),
        ("aten.conv2d.default", [tensor(n, 3, 224, 224), tensor(64, 3, 7, 7), None, [2, 2], [3, 3]]),
    ]


def op_requests(count: int) -> Iterator[bytes]:
    """Half have a symbolic batch size. No size or name comes twice, so nothing can be answered from a cache."""
    forms = [message("op/infer", {"op": op, "args": args}) + b"\n" for op, args in calls("@")]
    for i in range(count):
        yield forms[i % len(forms)].replace(b'"@"', b'"n%d"' % i if i % 2 else b"%d" % (i + 2))


def mixed_requests(count: int) -> Iterator[bytes]:
    """In each hundred: a module's whole life, an unknown op, an unknown method and a line that is not JSON."""
    ops, text = op_requests(count), program(5)
    for i in range(1, count // 100 + 1):
        yield message("module/open", {"text": text.replace("%v", f"%v{i}_")}) + b"\n"
        yield (message("module/infer", {"module": i, "inputs": [f"x=f32[n{i}, 64]"]}) + b"\n")
        yield message("module/explain", {"module": i, "value": f"v{i}_3"}) + b"\n"
        yield message("module/close", {"module": i}) + b"\n"
        yield message("op/infer", {"op": f"no.op{i}"}) + b"\n"
        yield message(f"method{i}", {}) + b"\n"
        yield b'{"jsonrpc": \n'
        yield from (next(ops) for _ in range(93))


def program(op_count: int) -> str:
    """A chain of ops whose types are all left to be inferred."""
    first, weight, unknown = ("!torch.vtensor<[?,64],f32>", "!torch.vtensor<[64,64],f32>", "!torch.vtensor")
    lines = [f"func.func @main(%x: {first}, %w: {weight}) -> {unknown} {{", "  %one = torch.constant.int 1"]
    lines.append(f"  %v0 = torch.aten.relu %x : {first} -> {unknown}")
    for i in range(1, op_count):
        forms = [
            f"tanh %v{i - 1} : {unknown}",
            f"mm %v{i - 1}, %w : {unknown}, {weight}",
            f"add.Tensor %v{i - 1}, %v{i - 2}, %one : {unknown}, {unknown}, !torch.int",
            f"mul.Tensor %v{i - 1}, %v{i - 3} : {unknown}, {unknown}",
        ]
        lines.append(f"  %v{i} = torch.aten.{forms[i % 4]} -> {unknown}")
    return "\n".join([*lines, f"  return %v{op_count - 1} : {unknown}", "}", ""])


def start(tenon: str, command: str) -> tuple[subprocess.Popen[bytes], IO[bytes], IO[bytes]]:
    server = subprocess.Popen([tenon, command], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert server.stdin and server.stdout
    return server, server.stdin, server.stdout


def cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def fake_tensor_rate() -> float | None:
    try:
        import torch
        from torch._subclasses.fake_tensor import FakeTensorMode
    except ImportError:
        return None

    def value(argument: Any) -> Any:
        if not isinstance(argument, dict):
            return argument
        return torch.empty(argument["shape"], dtype=getattr(torch, argument["dtype"]))

    with FakeTensorMode():
        work = [(op.split("."), [value(a) for a in args]) for n in range(2, 202) for op, args in calls(n)]
        bound = [(getattr(getattr(torch.ops.aten, name), overload), args) for (_, name, overload), args in work]
        for function, args in bound[:5]:
            function(*args)
        begin = time.process_time()
        for function, args in bound[5:]:
            function(*args)
        return len(bound[5:]) / (time.process_time() - begin)


def measure_rate(tenon: str, count: int) -> None:
    requests = b"".join(op_requests(count))
    begin, before = time.perf_counter(), os.times()
    replies = subprocess.run([tenon, "serve"], input=requests, stdout=subprocess.PIPE, check=True).stdout
    wall, cpu = time.perf_counter() - begin, sum(os.times()[2:4]) - sum(before[2:4])
    assert replies.count(b'"result"') == count
    print(f"op/infer, pipelined: {count / wall:,.0f} a second ({count / cpu:,.0f} a second of CPU)")
    if peer := fake_tensor_rate():
        print(f"FakeTensor, in process, static sizes: {peer:,.0f} a second of CPU; Tenon is {count / cpu / peer:.0f}x")


def measure_memory(tenon: str, count: int) -> None:
    server, requests, replies = start(tenon, "serve")

    def send() -> None:
        requests.writelines(mixed_requests(count))
        requests.flush()

    sender = threading.Thread(target=send)
    sender.start()
    sizes, errors = {}, 0
    for done in range(1, count + 1):
        errors += b'"error"' in replies.readline()
        if done in (count // 100, count // 10, count):
            sizes[done] = resident_megabytes(server.pid)
    sender.join()
    server.communicate()
    assert errors == 3 * count // 100
    print("resident memory: " + ", ".join(f"{size:.1f} MB after {done:,}" for done, size in sizes.items()))


def measure_edits(tenon: str, op_count: int) -> None:
    server, requests, replies = start(tenon, "lsp")

    def exchange(content: bytes) -> Any:
        requests.write(b"Content-Length: %d\r\n\r\n%s" % (len(content), content))
        requests.flush()
        length = int(replies.readline().split(b":")[1])
        replies.readline()
        return json.loads(replies.read(length))

    exchange(message("initialize", {"capabilities": {}}))
    exchange(message("textDocument/didOpen", {"textDocument": {"uri": "u", "text": program(op_count)}}, None))
    walls, cpus = [], []
    # A line before the return is written again, with a right and a wrong type in turn.
    last = f"  %z = torch.aten.mm %v{op_count - 1}, %x : !torch.vtensor, !torch.vtensor<[?,64],f32> -> !torch.vtensor"
    for i in range(40):
        line = op_count + 2
        place = {"start": {"line": line, "character": 0}, "end": {"line": line + (i > 0), "character": 0}}
        change = {"range": place, "text": last + ("<[?,65],f32>\n" if i % 2 else "<[?,64],f32>\n")}
        content = message("textDocument/didChange", {"textDocument": {"uri": "u"}, "contentChanges": [change]}, None)
        begin, before = time.perf_counter(), cpu_seconds(server.pid)
        assert len(exchange(content)["params"]["diagnostics"]) == i % 2
        walls.append(time.perf_counter() - begin)
        time.sleep(0.05)
        cpus.append(cpu_seconds(server.pid) - before)
    server.communicate()
    for name, first in (("that is right", 0), ("with an error", 1)):
        wall, cpu = (statistics.median(times[first::2]) * 1e3 for times in (walls, cpus))
        print(f"an edit {name} in {op_count:,} ops: diagnostics after {wall:.1f} ms ({cpu:.1f} ms of CPU)")


def main() -> None:
    measures = {
        "rate": (measure_rate, 200_000),
        "memory": (measure_memory, 1_000_000),
        "edits": (measure_edits, 10_000),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenon", default="build/bin/tenon")
    parser.add_argument("--only", choices=measures)
    arguments = parser.parse_args()
    for name, (measure, size) in measures.items():
        if arguments.only in (None, name):
            measure(arguments.tenon, size)


if __name__ == "__main__":
    main()
