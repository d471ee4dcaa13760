"""Runs neovim.lua in a Neovim without any configuration."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent


class Editor(unittest.TestCase):
    def test_neovim(self):
        tenon = Path(os.environ.get("TENON", HERE.parent.parent / "build/bin/tenon")).resolve()
        command = [
            os.environ.get("NVIM_PROGRAM", "nvim"),
            "--headless",
            "--clean",
            "-n",
            "model.mlir",
            "-S",
            HERE / "neovim.lua",
        ]
        with tempfile.TemporaryDirectory() as home:
            environment = {"PATH": os.environ["PATH"], "HOME": home, "TENON": tenon}
            done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True, timeout=200)
        self.assertEqual((done.returncode, done.stdout), (0, "passed"), done.stderr)
