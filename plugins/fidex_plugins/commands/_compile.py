"""`fidex compile`: the inner loops, compiled before any job has to wait for them."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
from numba.core.codegen import get_host_cpu_features

from fidex_core import FidexError, counted, waiting
from fidex_core.options import threads
from fidex_plugins._kernels.cache import PORTABLE_CPU, SHIPPED, runs_portable_code
from fidex_plugins.commands import _warm_up


@click.command("compile")
@click.option("--portable", is_flag=True, help="For other x86-64 processors too, as in a wheel.")
def compile(portable: bool) -> None:
    """Compile the inner loops into the installed package, so that no job waits for that.

    Installing does this. Run it again after numba has changed.
    """
    settings = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    if portable and runs_portable_code(get_host_cpu_features()):
        settings |= {"NUMBA_CPU_NAME": PORTABLE_CPU, "NUMBA_CPU_FEATURES": ""}
    if SHIPPED.exists():
        shutil.rmtree(SHIPPED)
    SHIPPED.mkdir()
    with waiting("Compiling inner loops, once"), tempfile.TemporaryDirectory() as cache:
        settings |= {"NUMBA_CACHE_DIR": cache, "FIDEX_QUIET": "1"}

        # numba compiles on one core, and reads its settings when it is imported.
        def run(names: list[str]) -> int:
            program = [sys.executable, "-P", "-m", _warm_up.__name__, *names]
            return subprocess.run(program, env=settings).returncode

        names, count = list(_warm_up.JOBS), min(threads(-1), len(_warm_up.JOBS))
        with ThreadPoolExecutor(count) as pool:
            failed = any(list(pool.map(run, (names[i::count] for i in range(count)))))
        kept = [shutil.copy(path, SHIPPED) for path in Path(cache).rglob("*.nbc")]
    if failed:
        raise FidexError("Not all was compiled. Jobs will compile the rest when they need it.")
    click.echo(f"Compiled {counted(len(kept), 'kernel')} into {SHIPPED}")


if __name__ == "__main__":
    compile()
