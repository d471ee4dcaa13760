"""interrupt.py FOLDER PATTERN COMMAND... interrupts the command, by each signal, once PATTERN matches a file in FOLDER.

The folder must then be as it was, but for a mark called `started`, and all that the command started must end. Its
standard input stays open and empty.
"""

import os
import resource
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

folder, pattern, command = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]


def contents():
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
before = contents()
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
    signal.signal(number, signal.SIG_DFL)
    # Every descendant inherits this pipe, so it closes when the last has ended.
    watched, inherited = os.pipe()
    with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[inherited]) as run:
        os.close(inherited)
        deadline = time.monotonic() + 60
        while not list(folder.glob(pattern)):
            assert run.poll() is None and time.monotonic() < deadline, "no temporary file appeared"
            time.sleep(0.005)
        run.send_signal(number)
        assert run.wait() == -number
    assert select.select([watched], [], [], 60)[0], "a process is still running"
    (folder / "started").unlink(missing_ok=True)
    assert contents() == before, list(contents())
