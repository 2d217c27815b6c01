"""`fidex compile`: the inner loops, compiled before any job has to wait for them."""

import os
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
    jobs = [(name, dict[str, str]()) for name in _warm_up.JOBS]
    if portable and runs_portable_code(get_host_cpu_features()):
        cpu = {"NUMBA_CPU_NAME": PORTABLE_CPU, "NUMBA_CPU_FEATURES": ""}
        # Only reasons gain by AVX-512, up to a half, so they get this processor's code as well.
        jobs = [*((name, cpu) for name in _warm_up.JOBS), ("reasons", {})]
    SHIPPED.mkdir(exist_ok=True)
    with (
        waiting("Compiling inner loops, for about a minute"),
        tempfile.TemporaryDirectory(dir=SHIPPED) as cache,
        ThreadPoolExecutor(threads(-1)) as pool,
    ):
        failed = any([*pool.map(lambda job: _run(cache, *job), jobs)])
        kept = [path.replace(SHIPPED / path.name) for path in [*Path(cache).rglob("*.nbc")]]
    if failed:
        raise FidexError("Not all was compiled. Jobs will compile the rest when they need it.")
    click.echo(f"Compiled {counted(len(kept), 'missing kernel')} into {SHIPPED}")


def _run(cache: str, job: str, cpu: dict[str, str]) -> int:
    """In a process of its own: numba compiles on one core, and reads its settings on import."""
    settings = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    settings |= {**cpu, "NUMBA_CACHE_DIR": cache, "FIDEX_QUIET": "1", "OMP_NUM_THREADS": "1"}
    program = [sys.executable, "-P", "-m", _warm_up.__name__, job]
    return subprocess.run(program, env=settings).returncode
