"""Runs a command with a terminal as its output, and copies what it writes."""

import pty
import sys

pty.spawn(sys.argv[1:], stdin_read=lambda _: b"")
