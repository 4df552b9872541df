"""The command line, and the one place where errors become exit codes."""

# Anything slow to import waits for `run`, which answers Ctrl-C.
import gc
import os
import shlex
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

# The commands of each module, in the order of the help.
_MODULES = {
    "fit": ("fit", "inspect"),
    "edit": ("edit",),
    "trees": ("show", "export", "prune", "cutoff", "refit"),
    "tables": ("predict", "explain", "evaluate", "profile", "drift", "compare", "score"),
}
COMMANDS = {name: module for module, names in _MODULES.items() for name in names}


def run(arguments: Sequence[str]) -> int:
    """Run a command and give its exit status."""
    from cleartree._support.addresses import held_passwords
    from cleartree._support.errors import DataWarning, OptionError, on_command_line
    from cleartree._support.runtime import explaining_lack_of_threads
    from cleartree.cli.options import build
    from cleartree.cli.output import notify, say_error

    arguments = list(map(_holding_password, arguments))
    token = on_command_line.set(True)
    try:
        with warnings.catch_warnings(), explaining_lack_of_threads():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = lambda message, *_, **__: notify([str(message)])
            try:
                app = build({name: COMMANDS[name] for name in arguments[:1] if name in COMMANDS} or COMMANDS)
                app(args=arguments, prog_name="cleartree", obj=shlex.join(["cleartree", *arguments]))
            finally:
                sys.stdout.flush()
    except SystemExit as end:
        return int(end.code or 0)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more on exit.
        return 1
    except Exception as error:
        if signal.getsignal(signal.SIGINT) is _stop_at_once:
            return 130  # A library that is interrupted while it loads raises an error of its own.
        if os.environ.get("CLEARTREE_TRACEBACK"):
            raise
        say_error(_explain(error))
        return 2 if isinstance(error, OptionError) else 1
    finally:
        on_command_line.reset(token)
        held_passwords.clear()
    return 0


def _holding_password(argument: str) -> str:
    """No command sees a password, so that no message, report or file's name can repeat one."""
    from cleartree._support.addresses import held_passwords, split_passwords

    value = argument.partition("=")[2] if argument.startswith("--") else argument
    address, passwords = split_passwords(value)
    if not passwords:
        return argument
    held_passwords[address] = passwords
    return argument.removesuffix(value) + address


def _explain(error: Exception) -> str:
    from cleartree._support.errors import DataError

    if isinstance(error, DataError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Give --memory-limit, such as 2GB, to work from disk."
    if isinstance(error, OSError):
        return f"{error.filename or 'Cannot go on'}: {error.strerror or error}."
    return (
        f"cleartree failed, and the fault is its own ({type(error).__name__}: {error}). "
        "Please report it, with the output of a run in which CLEARTREE_TRACEBACK=1 is set."
    )


def _unwind(number: int, _: object) -> NoReturn:
    """Unwinding removes scratch files. A second Ctrl-C does not wait for it."""
    signal.signal(signal.SIGINT, _stop_at_once)
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def _stop_at_once(number: int, _: object) -> NoReturn:
    os._exit(128 + number)


def main() -> NoReturn:
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    try:
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # As it is for a job in the background.
            signal.signal(signal.SIGINT, _unwind)
        signal.signal(signal.SIGTERM, _unwind)
        from cleartree.cli.output import open_streams, say_error

        has_output = open_streams()
        status = run(sys.argv[1:])
        if not has_output and sys.stdout.tell():
            say_error("Standard output is closed, so the result was not printed. Any files were written.")
            status = status or 1
        signal.signal(signal.SIGINT, _stop_at_once)
    except KeyboardInterrupt:
        status = 130
    gc.freeze()  # Or Python searches all objects for garbage on its way out.
    sys.exit(status)
