"""Finds the command, and turns errors into exit statuses."""

import errno
import gc
import importlib
import io
import math
import os
import pkgutil
import re
import signal
import sys
from typing import Any

import click

from orand.cli import commands
from orand.cli.help import SectionedCommand
from orand.cli.leaving import leave_at_once
from orand.cli.output import remark
from orand.model.errors import ImpossibleEvidence, InputError, OutOfTime, suggestion
from orand.runtime import addresses
from orand.runtime.allocator import save_addresses
from orand.runtime.errors import OutOfMemory
from orand.runtime.loader import is_loading

FAILED, BAD_INPUT, IMPOSSIBLE, OUT_OF_TIME, INTERRUPTED, PIPE_CLOSED = 1, 2, 3, 124, 130, 141

_REPORTED = (InputError, ImpossibleEvidence, KeyboardInterrupt, MemoryError, OSError)
_THREAD_POOLS = ("OPENBLAS", "OMP", "MKL")


class _Commands(click.Group):
    """Imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        from orand.cli.completion import offer_names

        plain = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        offer_names(plain)
        if isinstance(plain, SectionedCommand):
            plain.name = cmd_name
            return plain
        return SectionedCommand(cmd_name, None, plain.callback, plain.params, plain.help)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands with their whole summaries, which Click would cut to one line."""
        found = filter(None, (self.get_command(ctx, name) for name in self.list_commands(ctx)))
        with formatter.section("Commands"):
            formatter.write_dl([(str(each.name), each.get_short_help_str(200)) for each in found])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        known = self.list_commands(ctx)
        if args[0] not in known and not ctx.resilient_parsing:
            ctx.fail(f"there is no command {args[0]!r}{suggestion(args[0], known)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()  # here, where a failure can still be reported
        except _REPORTED as error:
            if ctx.obj is not None:
                ctx.obj.append(error)  # freeing all that its frames hold can take a second
            ctx.exit(_report(error))


def _report(error: BaseException) -> int:
    """Say what went wrong, and return the exit status."""
    match error:
        case KeyboardInterrupt():
            return INTERRUPTED
        case BrokenPipeError():
            return PIPE_CLOSED
        case OutOfTime() | OutOfMemory():
            remark(error)
            return OUT_OF_TIME if isinstance(error, OutOfTime) else FAILED
        case MemoryError() | OSError(errno=errno.ENOMEM):
            remark("out of memory; set --memory below what this process may use")
            return FAILED
        case OSError():
            remark(f"{error.filename or 'cannot write the result'}: {error.strerror or error}")
            return FAILED
    remark(error)
    return IMPOSSIBLE if isinstance(error, ImpossibleEvidence) else BAD_INPUT


@click.group(
    "orand",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="orand")
def orand() -> None:
    """Answer questions about discrete graphical models, with a proof or with certain bounds.

    \b
    Example:
      orand marginals examples/clinic.bif --given cough=yes
    """
    if signal.getsignal(signal.SIGINT) is leave_at_once:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def cap_thread_pools(arguments: list[str]) -> None:
    """Pass --threads to BLAS, which starts its threads on import, before options are parsed."""
    for count in re.findall(r"(?:^|\0)--threads[=\0]([1-9]\d*)(?=\0|$)", "\0".join(arguments)):
        os.environ.update({f"{pool}_NUM_THREADS": count for pool in _THREAD_POOLS})


def main() -> None:
    gc.set_threshold(100_000, 50, 100)  # imports and readers make many objects, and little garbage
    cap_thread_pools(sys.argv[1:])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if "_ORAND_COMPLETE" in os.environ:
        from click.shell_completion import add_completion_class

        from orand.cli.completion import BashCompleteWithEquals

        add_completion_class(BashCompleteWithEquals)
    errors: list[BaseException] = []
    try:
        save_addresses()
        orand(prog_name="orand", obj=errors)
    except (OSError, MemoryError) as error:  # from the start, or from printing help or the version
        sys.exit(_report(error))
    except ImportError as error:
        if addresses.limit() == math.inf or "failed to map" not in str(error):
            raise
        sys.exit(_report(OutOfMemory("out of memory: ulimit -v has no room to load a library")))
    except SystemExit as leaving:
        # Python would wait for a kernel that nobody needs any more, or free a half-read model.
        if is_loading() or leaving.code in (INTERRUPTED, OUT_OF_TIME):
            os._exit(int(leaving.code or 0))
        raise
    finally:
        # Python's own last flush would repeat a failure to write, and its last collection is slow.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        gc.freeze()
