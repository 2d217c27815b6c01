"""The command group: plugins' commands, and how every command warns, fails and is stopped."""

import errno
import io
import sys
import warnings
from typing import Any

import click

from fidex_core._util.progress import waiting
from fidex_core._util.wording import printable
from fidex_core.cli._plugins import plugins
from fidex_core.discovery.registry import Entry, registry
from fidex_core.errors import FidexError, FidexWarning, PluginError

_INTERRUPTED = 130


class _CommandGroup(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            if isinstance(sys.stdout.buffer, io.RawIOBase):
                # Unbuffered, Python drops in silence what a short write leaves over.
                raw = io.FileIO(sys.stdout.fileno(), "w", closefd=False)
                sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), sys.stdout.encoding)
            # A name that the terminal's encoding lacks is spelt out instead of ending the run.
            sys.stdout.reconfigure(errors="backslashreplace")
        said: set[str] = set()

        def say_once(message: Warning | str, *_: Any, **__: Any) -> None:
            text = _inert(str(message))
            if text not in said:
                said.add(text)
                click.echo(f"Warning: {text}", err=True)

        with warnings.catch_warnings():
            warnings.simplefilter("always", FidexWarning)
            warnings.showwarning = say_once
            # On Windows, click would expand even a quoted pattern, which is for the reader.
            return super().main(*args, **{"windows_expand_args": False, **kwargs})

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with waiting():
                result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(_INTERRUPTED)
        except click.UsageError as error:
            raise click.UsageError(_inert(error.format_message()), error.ctx) from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Try a sample of the rows.") from error
        except (FidexError, OSError) as error:
            if isinstance(error, OSError) and error.errno == errno.EPIPE:
                raise  # click ends quietly on a closed pipe
            raise click.ClickException(_inert(str(error))) from error

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(dict.fromkeys([*self.commands, *_offered()]))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands or cmd_name not in _offered():
            return self.commands.get(cmd_name)
        entry = _offered()[cmd_name]
        command = entry.load()
        if not isinstance(command, click.Command):
            raise PluginError(f"The {cmd_name} command from {entry.origin} is not a click command.")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Describe plugins' commands by their registrations, so that --help imports none."""
        summaries = {
            name: command.get_short_help_str(70) for name, command in self.commands.items()
        }
        for name, entry in _offered().items():
            summaries.setdefault(printable(name), printable(entry.spec.summary))
        with formatter.section("Commands"):
            formatter.write_dl(sorted(summaries.items()))


def _offered() -> dict[str, Entry]:
    return {entry.spec.name: entry for entry in registry().of_kind("command")}


def _inert(message: str) -> str:
    return "\n".join(map(printable, message.strip().split("\n")))


@click.group(
    "fidex",
    cls=_CommandGroup,
    commands=[plugins],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="fidex", message="fidex %(version)s")
def main() -> None:
    """Turn a trained model into IF-THEN rules that a person can read and check."""
