#!/usr/bin/env python3
"""Measures the page of `tenon view` at 10,000 ops in headless Chromium, without a GPU."""

import argparse
import importlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from service import program

ACTIONS = {
    "a frame while scrolling": "moveCamera(0, 200000 + 37 * i); draw(); sceneElement.getBBox();",
    "the same, zoomed all the way out": "zoomBy(0); moveCamera(0, 200000 + 37 * i); draw(); sceneElement.getBBox();",
    "lighting a chain of causes": "zoomBy(1 / camera.zoom); selectOp(ops.at(-2)); draw(); panel.offsetTop;",
    "a keystroke in the search": "showMatches(`v${i}`); panel.offsetTop;",
    "laying the graph out anew": "scene = layOut();",
}
REPEATS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenon", default="build/bin/tenon")
    tenon = parser.parse_args().tenon
    sys.path.append(str(Path(__file__).resolve().parent.parent / "tests/clients"))
    browser = importlib.import_module("browser").Browser()
    browser.call("Performance.enable", timeDomain="threadTicks")

    def busy_milliseconds() -> float:
        metrics = browser.call("Performance.getMetrics")["metrics"]
        return 1e3 * float(next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration"))

    with tempfile.TemporaryDirectory() as folder:
        page, text = Path(folder, "page.html"), program(10_000).encode()
        begin = time.perf_counter()
        subprocess.run([tenon, "view", "-", "-o", page], input=text, check=True)
        print(f"writing the page: {time.perf_counter() - begin:.2f} s, {page.stat().st_size / 1e6:.1f} MB")
        browser.open(page.as_uri())
        browser.settle()
        print(f"opening it: {busy_milliseconds():.0f} ms of the page's thread")
        for name, script in ACTIONS.items():
            before = busy_milliseconds()
            browser.evaluate(f"for (let i = 0; i < {REPEATS}; i++) {{ {script} }} null")
            print(f"{name}: {(busy_milliseconds() - before) / REPEATS:.1f} ms")
    browser.close()


if __name__ == "__main__":
    main()
