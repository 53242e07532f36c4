"""The build backend: Hatchling, with the kernels compiled into each wheel that is not editable."""

import os
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from runpy import run_path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.build import *  # noqa: F403
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags

_MAX_PROCESSES = 4  # For each target


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    """What `fastmine warmup` imports. Asked for here, it does not slow an editable install."""
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    needed = ("click", "numba", "numpy")
    return [wanted for wanted in project["dependencies"] if wanted.startswith(needed)]


class KernelsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.kernels = TemporaryDirectory()
        if version == "editable":
            return
        targets = run_path(f"{self.root}/fastmine/_kernels/targets.py")["SHIPPED"]
        n_processes = min(-(-(os.cpu_count() or 1) // len(targets)), _MAX_PROCESSES)
        with ThreadPoolExecutor(len(targets)) as threads:
            list(threads.map(lambda target: self.compile_for(target, n_processes), targets))
        build_data["force_include"][self.kernels.name] = "fastmine/_kernels/shipped"
        build_data["tag"] = f"py3-none-{next(iter(platform_tags()))}"  # For every Python
        build_data["pure_python"] = False

    def compile_for(self, target: Any, n_processes: int) -> None:
        # The builder's own settings, such as bounds checks, must not reach the wheel.
        variables = {name: value for name, value in os.environ.items() if "NUMBA_" not in name}
        variables |= {
            "FASTMINE_CACHE_DIR": self.kernels.name,
            "NUMBA_CPU_NAME": target.cpu,
            "NUMBA_CPU_FEATURES": target.features,
        }
        command = [sys.executable, "-m", "fastmine", "warmup", f"--processes={n_processes}"]
        subprocess.run(command, cwd=self.root, env=variables, check=True, stderr=subprocess.STDOUT)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.kernels.cleanup()
