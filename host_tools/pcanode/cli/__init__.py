"""The command line: one module a verb, each with `configure(parser)` and `run(args)`."""

import argparse
import importlib
import io
import os
import pkgutil
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from pcanode.errors import UserError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see `{self.prog} --help`)\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="pcanode",
        description="Fit a PCA to a sensor array, run it on a MicroPython node, read it back.",
        epilog="New here? `pcanode demo` shows the whole path without hardware.",
    )
    verbs = parser.add_subparsers(metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        if hasattr(module, "run"):
            verb = verbs.add_parser(found.name, help=module.__doc__, description=module.__doc__)
            module.configure(verb)
            verb.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    # Our matrices are narrow: BLAS threads only spin, and take cores from the log reader.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack a channel name's letters
        sys.stdout.reconfigure(errors="replace")
    args = _parser().parse_args(argv)
    try:
        with _signals_interrupt():
            args.run(args)
    except UserError as error:
        return _fail(str(error))
    except BrokenPipeError:
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt as interrupt:
        return 128 + int(interrupt.args[0] if interrupt.args else signal.SIGINT)
    return 0


@contextmanager
def _signals_interrupt() -> Iterator[None]:
    """`kill` and a closed terminal end a command as Ctrl-C does, so that it cleans up."""

    def interrupt(number: int, _frame: object) -> NoReturn:
        raise KeyboardInterrupt(number)

    ending = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    unhandled = [number for number in ending if signal.getsignal(number) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def _fail(message: str) -> int:
    print("pcanode:", " ".join(message.splitlines()), file=sys.stderr)
    return 1
