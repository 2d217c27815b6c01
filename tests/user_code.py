"""Running the code that users will copy: pages of the manual, and examples."""

import re
import runpy
import socket
import sys
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest

from fidex_core.discovery.registry import registry

ROOT = Path(__file__).resolve().parent.parent
FENCED = re.compile(
    r"^(?P<indent> *)```(?P<language>\w*)\n(?P<code>.*?)^(?P=indent)```$", re.MULTILINE | re.DOTALL
)
_THIS_MACHINE = (None, "", "localhost", "127.0.0.1", "::1")


@contextmanager
def own_registry():
    """Forget afterwards whatever was registered inside."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry(), "entries", dict(registry().entries))
        patch.setattr(registry(), "problems", list(registry().problems))
        yield registry()


def run_script(script, arguments, folder):
    """Run a script in this process, as `python script arguments` would in `folder`, offline."""
    look_up = socket.getaddrinfo

    def look_up_locally(host, *more, **options):
        if host not in _THIS_MACHINE:
            pytest.fail(f"{script.name} reaches for the network: {host}")
        return look_up(host, *more, **options)

    with pytest.MonkeyPatch.context() as patch, own_registry(), chdir(folder):
        patch.setenv("MPLBACKEND", "Agg")
        patch.setattr(socket, "getaddrinfo", look_up_locally)
        patch.setattr(sys, "argv", [str(script), *arguments])
        patch.setattr(sys, "path", [str(script.parent), *sys.path])
        try:
            runpy.run_path(str(script), run_name="__main__")
        except SystemExit as stop:
            assert not stop.code, f"{script.name} exited with {stop.code}"
        finally:
            if "matplotlib.pyplot" in sys.modules:
                sys.modules["matplotlib.pyplot"].close("all")
