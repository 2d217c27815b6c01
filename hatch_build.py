"""Compiles the kernels into the package as it is built. FIDEX_PRECOMPILE=0 leaves that out.

The wheel stays good for any Python and machine: where its kernels do not fit, jobs compile others.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib.metadata import distributions
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.requirements import Requirement
from packaging.version import Version

COMPILED = "/plugins/fidex_plugins/_kernels/compiled"
IS_WANTED = os.environ.get("FIDEX_PRECOMPILE") != "0"


class CompileKernels(BuildHookInterface):
    def dependencies(self):
        """What fidex needs to run. Kernels fit one numba, so take the user's if it is in sight."""
        if not IS_WANTED:
            return []
        needs = self.metadata.core.dependencies
        allowed = next(need for need in map(Requirement, needs) if need.name == "numba").specifier
        for installed in distributions(name="numba", path=[sysconfig.get_path("platlib")]):
            version = Version(installed.version)
            if version in allowed and version == Version(version.base_version):
                return [*needs, f"numba=={version}"]
        return needs

    def initialize(self, version, build_data):
        if not IS_WANTED:
            return
        shutil.rmtree(self.root + COMPILED, ignore_errors=True)  # those of earlier sources
        build_data["artifacts"].append(COMPILED)
        with tempfile.TemporaryDirectory() as folder:
            self._register_plugins(Path(folder, "fidex-0.dist-info"))
            paths = [folder, self.root, f"{self.root}/plugins", os.environ.get("PYTHONPATH")]
            settings = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
            program = [sys.executable, "-m", "fidex_core", "compile", "--portable"]
            if subprocess.run(program, env=settings).returncode:
                self.app.display_warning("fidex will compile its inner loops at first use instead.")

    def _register_plugins(self, record):
        """As installing would."""
        points = [" = ".join(point) for point in self.metadata.core.entry_points["fidex"].items()]
        record.mkdir()
        (record / "METADATA").write_text("Metadata-Version: 2.1\nName: fidex\nVersion: 0\n")
        (record / "entry_points.txt").write_text("\n".join(["[fidex]", *points]))
