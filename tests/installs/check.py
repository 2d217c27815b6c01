"""Install the last commit as users would, each time in a bare environment, and use it.

    python tests/installs/check.py                  every check
    python tests/installs/check.py wheel onnx       some of them
    python tests/installs/check.py oldest -- -x     what follows `--` goes to pytest

It needs Linux or macOS, git, the package index and about 4 GB under the temporary folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {name: needs for name, needs in PROJECT["optional-dependencies"].items() if name != "dev"}
DECLARED = [*PROJECT["dependencies"], *(need for needs in EXTRAS.values() for need in needs)]
USES = Path(__file__).resolve().with_name("uses.py")
# What the tests need besides the extras, at any version.
TEST_TOOLS = ["pip"] + [
    need
    for need in PROJECT["optional-dependencies"]["dev"]
    if not need.startswith(("fidex", "torch", "xgboost"))
]
# The same library as xgboost, without CUDA.
XGBOOST = "xgboost-cpu" if sys.platform == "linux" else "xgboost"


class Checks:
    """uv fills most environments, since it links files from a cache where pip unpacks them anew."""

    def __init__(self, folder, pytest_arguments):
        self.folder, self.pytest_arguments = folder, pytest_arguments
        self.clone, self.tools = folder / "clone", folder / "tools" / "bin"
        self.run("git", "clone", "--quiet", ROOT, self.clone)
        self.run(sys.executable, "-m", "venv", self.tools.parent)
        self.run(self.tools / "pip", "install", "--quiet", "uv")
        # The wheel is built from the sdist, which checks that too.
        self.run(self.tools / "uv", "build", "--quiet", "--out-dir", folder / "dist", self.clone)
        self.url = f"git+{self.clone.as_uri()}"
        (self.wheel_file,) = folder.glob("dist/*.whl")
        (self.sdist_file,) = folder.glob("dist/*.tar.gz")

    def run(self, *command, cwd=None, **variables):
        unwanted = "PYTHONPATH", "PYTHONDONTWRITEBYTECODE"
        inherited = {name: value for name, value in os.environ.items() if name not in unwanted}
        environment = {**inherited, "UV_PYTHON": sys.executable, **variables}
        subprocess.run(command, cwd=cwd or self.folder, env=environment, check=True)

    def environment(self, name, pip=(), uv=()):
        """The environment of this name, with these installed. Returns its folder of programs."""
        programs = self.folder / name / "bin"
        self.run(sys.executable, "-m", "venv", "--without-pip", programs.parent)
        inside = ["--quiet", "--python", programs / "python"]
        if pip:
            self.run(self.tools / "pip", *inside, "install", "--no-compile", *pip)
        if uv:
            self.run(self.tools / "uv", "pip", "install", *inside, *uv)
        return programs

    def base(self, programs):
        self.run(programs / "python", USES.with_name("first_run.py"))
        self.run(programs / "fidex", "demo")
        self.run(programs / "python", USES, "base")

    def wheel(self):
        self.base(self.environment("wheel", pip=[self.wheel_file]))

    def git(self):
        self.base(self.environment("git", pip=[self.url]))

    def not_compiled(self):
        """A build that lacks numba, and so cannot compile, still installs."""
        programs = self.environment("not_compiled", pip=["hatchling"])
        pip = [self.tools / "pip", "--quiet", "--python", programs / "python", "install"]
        self.run(*pip, "--no-compile", "--no-build-isolation", self.sdist_file)
        self.run(programs / "fidex", "demo")

    def read_only(self):
        programs = self.environment("read_only", uv=[self.wheel_file])
        home = programs.parent
        for place, _, _ in os.walk(home):
            os.chmod(place, 0o555)
        # Root writes anywhere until it gives up its capabilities.
        plain = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
        caches = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(home))
        self.run(*plain, "sh", "-c", "! touch written 2>/dev/null", cwd=home)
        self.run(*plain, programs / "python", USES.with_name("first_run.py"), cwd=home, **caches)

    def extra(self, name):
        """From the wheel and from git. `--exact` removes whatever the extra before has brought."""
        for place, source in ("wheel_extras", self.wheel_file.as_uri()), ("git_extras", self.url):
            # Left to choose, pip takes a torch with gigabytes of CUDA.
            pip = ["torch==2.13.0"] if name == "torch" else []
            programs = self.environment(place, pip, ["--exact", f"fidex[{name}] @ {source}"])
            self.run(programs / "python", USES, name)

    def oldest(self):
        """The test suite with every dependency at its lower bound."""
        # The oldest scikit-learn does not take the frames of polars 2.
        self.suite("oldest", [need.replace(">=", "==") for need in DECLARED] + ["polars==1.20"])

    def newest(self):
        """The test suite with the newest of everything but torch, which is left out."""
        needs = [need for need in DECLARED if not need.startswith("torch")]
        self.suite("newest", needs, "-p", "tests.installs.without_torch")

    def suite(self, name, needs, *options):
        torch = [need for need in needs if need.startswith("torch")]
        rest = [need.replace("xgboost", XGBOOST) for need in needs] + TEST_TOOLS
        programs = self.environment(name, pip=torch, uv=[*rest, "--editable", self.clone])
        pytest = [programs / "python", "-m", "pytest", "-q", *options]
        self.run(*pytest, *self.pytest_arguments, cwd=self.clone)


def main():
    known = ["wheel", "git", "not_compiled", "read_only", *EXTRAS, "oldest", "newest"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checks", nargs="*", help=f"of {', '.join(known)}; all but newest")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    names = parser.parse_args(sys.argv[1:split]).checks or known[:-1]
    if unknown := set(names) - set(known):
        parser.error(f"there is no check {', '.join(unknown)}")

    failed = []
    with tempfile.TemporaryDirectory(prefix="fidex-installs-") as folder:
        checks = Checks(Path(folder), sys.argv[split + 1 :])
        for name in names:
            print(f"\n=== {name}", flush=True)
            try:
                checks.extra(name) if name in EXTRAS else getattr(checks, name)()
            except subprocess.CalledProcessError:
                failed.append(name)
    print(*(f"{name}: {'FAILED' if name in failed else 'ok'}" for name in names), sep="\n")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
