"""fail_each_allocation.py LIBRARY FOLDER COMMAND... fails one allocation of the command, then a later one, and so on.

The command writes FOLDER/out. Each run must either give that file whole, or say why it stopped and leave nothing.
"""

import os
import subprocess
import sys
from pathlib import Path

library, folder, command = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
subprocess.run(command, check=True)
expected = (folder / "out").read_bytes()
number = refusals = 0
while True:
    (folder / "out").unlink(missing_ok=True)
    done = subprocess.run(
        command, env={**os.environ, "LD_PRELOAD": library, "FAIL_AT": str(number)}, capture_output=True
    )
    if done.returncode == 77:
        break
    left = {path.name: path.read_bytes() for path in folder.iterdir()}
    if done.returncode == 0:
        assert left == {"out": expected}, number
    else:
        assert done.returncode == 1 and b"memory" in done.stderr and not left, (number, done, list(left))
        refusals += 1
    number += 1 + number // 150 * number // 20
assert refusals > 20, refusals
