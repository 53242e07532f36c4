"""Checking programs with mypy, as a user of fastmine would."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def mypy_errors(folder):
    """The errors in the folder's programs. The project's settings let it share that cache."""
    options = [f"--config-file={ROOT / 'pyproject.toml'}", f"--cache-dir={ROOT / '.mypy_cache'}"]
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "--follow-imports=silent", "."],
        cwd=folder,
        env=os.environ | {"MYPYPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert "source file" in checked.stdout, checked.stdout + checked.stderr
    lines = checked.stdout.splitlines()
    return [line for line in lines if ": error" in line and "[no-untyped-def]" not in line]
