"""The entry point, and the one place where failures become messages and exit codes."""

import ctypes
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import click

from readwhence import __version__
from readwhence.errors import InputError

COMMANDS = (
    "demo",
    "run",
    "demux",
    "check-sheet",
    "deml",
    "index",
    "train",
    "map",
    "strains",
    "compare",
    "report",
    "workflow",
    "step",
    "simulate",
)

FAILED = 1
_STANDARD_ERROR = 2
_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


class _Stopped(BaseException):
    """A signal, raised as an exception so that staged output is cleared away."""


class _Commands(click.Group):
    """Each command is `command` in the module of its name. Those import the heavy libraries only when run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = f"readwhence.cli.{cmd_name.replace('-', '_')}"
        return importlib.import_module(module).command if cmd_name in COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="readwhence")
def readwhence() -> None:
    """Which sample, and which strain, a sequencing read came from, and how sure that is.

    \b
    Examples:
      readwhence demo
      readwhence run --sheet sheet.csv --r1 R1.fq.gz --i1 I1.fq.gz --db genomes/ -o results
    """


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    try:
        return readwhence.main(arguments, "readwhence", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    except MemoryError:
        return _fail("out of memory. Use fewer threads or genomes, or a larger machine.")
    except _Stopped as stop:
        return _fail("stopped before the end; no results were written.", 128 + stop.args[0])
    except SystemExit as stop:  # click's answer to a closed pipe, and to shell completion
        return int(stop.code or 0)


def _fail(message: str, code: int = FAILED) -> int:
    with suppress(OSError):  # the exit code must tell, even if nobody reads the message
        click.echo(f"Error: {message}", err=True)
    return code


def _stop(number: int, _: object) -> NoReturn:
    for each in _STOP_SIGNALS:  # another must not cut the clearing up short
        signal.signal(each, signal.SIG_IGN)
    raise _Stopped(number)


def _reuse_memory() -> None:
    """Have glibc keep freed buffers for the next batch; the system would clear every page of them again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 256 << 20)
        mallopt(mmap_threshold, 32 << 20)


def _use_utf8() -> None:
    """Samples name files, in any script. Python fixes the encoding of file names as it starts, so start it again."""
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        environment = os.environ | {"PYTHONUTF8": "1"}  # for Snakemake too
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], environment)


def _silence_closed_standard_error() -> None:
    """Otherwise an output file could get its descriptor, and with it the messages of libraries."""
    if sys.stderr is None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), _STANDARD_ERROR)
        sys.stderr = os.fdopen(_STANDARD_ERROR, "w", errors="backslashreplace")


def main() -> NoReturn:
    _use_utf8()
    _silence_closed_standard_error()
    _reuse_memory()
    gc.set_threshold(100_000)  # our data are arrays; collecting often would only rescan Numba's modules
    # Our threads are the only ones that --threads should have to count.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    code = run()
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        code = code or FAILED
    os._exit(code)  # a worker stuck on a pipe must not hold up the exit
