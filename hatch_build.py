"""The build backend: Hatchling, with the kernels compiled into each wheel that is not editable."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path
from runpy import run_path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.build import *  # noqa: F403
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    """The compiler. Asked for here, it does not slow an editable install."""
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [wanted for wanted in project["dependencies"] if wanted.startswith(("numba", "numpy"))]


class KernelsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.kernels = TemporaryDirectory()
        if version == "editable":
            return
        targets = run_path(f"{self.root}/fastmine/_kernels/targets.py")["SHIPPED"]
        compilers = [self.start_compiler(target) for target in targets]
        if [compiler for compiler in compilers if compiler.wait()]:
            raise RuntimeError("The kernels could not be compiled.")
        build_data["force_include"][self.kernels.name] = "fastmine/_kernels/shipped"
        build_data["tag"] = f"py3-none-{next(iter(platform_tags()))}"  # For every Python
        build_data["pure_python"] = False

    def start_compiler(self, target: Any) -> subprocess.Popen[bytes]:
        """A process for each target, as the kernels' constants are set for one on import."""
        # The builder's own settings, such as bounds checks, must not reach the wheel.
        variables = {name: value for name, value in os.environ.items() if "NUMBA_" not in name}
        variables |= {
            "FASTMINE_CACHE_DIR": self.kernels.name,
            "NUMBA_CPU_NAME": target.cpu,
            "NUMBA_CPU_FEATURES": target.features,
        }
        command = [sys.executable, "-m", "fastmine._kernels.shipping"]
        return subprocess.Popen(command, cwd=self.root, env=variables)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.kernels.cleanup()
