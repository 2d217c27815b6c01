"""The checks of an installed package: how it registers its plugins."""

import os
import subprocess
import sys
from functools import cached_property
from importlib.metadata import EntryPoint, distributions

from fidex_core._util.wording import listing
from fidex_core.discovery.registry import origin_of, registry
from fidex_core.testing._cases import Case

# Run in a new interpreter, since this one has long since imported the model's library.
_DISCOVERY = """
import sys
from importlib.metadata import distribution
from fidex_core.discovery.registry import Registry

points = distribution(sys.argv[1]).entry_points.select(group="fidex")
before = set(sys.modules)
for point in points:
    Registry().add_plugin(point.name, "", point.load)
print("", " ".join(name for name in sys.modules if name not in before), sep="\\n")
"""


class PackageCase(Case):
    """The installed package of this name, as pip knows it."""

    def check_registration_is_sound(self) -> None:
        origin = origin_of(self._points[0])
        problems = [str(problem) for problem in registry().problems if problem.origin == origin]
        assert not problems, " ".join(problems)

    def check_targets_import(self) -> None:
        origin = origin_of(self._points[0])
        for entry in registry().entries.values():
            if entry.origin == origin and not entry.missing():
                entry.load()

    def check_discovery_is_light(self) -> None:
        allowed = {point.module.partition(".")[0] for point in self._points}
        allowed |= {"fidex_core", "lazy_loader", "numpy", "pluggy", *sys.stdlib_module_names}
        run = subprocess.run(
            [sys.executable, "-c", _DISCOVERY, self.name],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
        )
        assert not run.returncode, f"Discovery failed in a new interpreter:\n{run.stderr}"
        imported = {name.partition(".")[0] for name in run.stdout.splitlines()[-1].split()}
        heavy = sorted(name for name in imported - allowed if not name.startswith("_"))
        assert not heavy, (
            f"Finding this package's plugins imports {listing(heavy)}, which every use of fidex "
            "would pay for. Import nothing but fidex_core in the entry module and in the "
            "__init__.py above it, and give each target as a 'module:Name' string."
        )

    @cached_property
    def _points(self) -> list[EntryPoint]:
        package = next(iter(distributions(name=self.name)), None)
        assert package is not None, (
            f"{self.name!r} is not installed. Run `pip install -e .` for it."
        )
        points = list(package.entry_points.select(group="fidex"))
        assert points, (
            f"{self.name!r} has no entry point in the group 'fidex'. Name its entry module "
            "under [project.entry-points.fidex] in pyproject.toml, and install it again."
        )
        return points
