"""fail_each_allocation.py LIBRARY FOLDER COMMAND... fails one allocation of the command, then a later one, and so on.

The command writes into FOLDER. Each run must either give every file whole, or say why it stopped and leave nothing.
"""

import os
import subprocess
import sys
from pathlib import Path

library, folder, command = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]


def take_files():
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    for name in files:
        (folder / name).unlink()
    return files


subprocess.run(command, check=True)
expected = take_files()
assert expected
number = refusals = 0
while True:
    done = subprocess.run(
        command, env={**os.environ, "LD_PRELOAD": library, "FAIL_AT": str(number)}, capture_output=True
    )
    left = take_files()
    if done.returncode == 77:
        break
    if done.returncode == 0:
        assert left == expected, number
    else:
        has_cause = b"memory" in done.stderr or b"cannot be loaded" in done.stderr
        assert done.returncode == 1 and has_cause and not left, (number, done, list(left))
        refusals += 1
    number += 1 + number // 150 * number // 20 if number < 600 else number // 4
assert refusals > 20, refusals
