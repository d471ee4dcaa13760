"""interrupt.py FOLDER interrupts `tenon opt` while its output is open and it waits for its input."""

import signal
import subprocess
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    (folder / "out").write_text("earlier")
    command = ["tenon", "opt", "-", "-o", folder / "out"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, preexec_fn=lambda n=number: signal.signal(n, signal.SIG_DFL)
    ) as run:
        deadline = time.monotonic() + 60
        while len(list(folder.iterdir())) < 2:
            assert run.poll() is None and time.monotonic() < deadline, "no temporary file appeared"
            time.sleep(0.005)
        run.send_signal(number)
        assert run.wait() == -number
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"out": "earlier"}
