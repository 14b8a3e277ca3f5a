"""The `frankie` program. Exit status: 0 done, 1 a negative verdict, 2 bad input or set-up."""

import io
import sys

from pipeline.errors import Blocked, Unavailable, UserError


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(sys.argv[1:])
    except Exception as error:
        cause = _cause(error)
        if cause is None:
            raise
        print(f"frankie: {cause}", file=sys.stderr)
        sys.exit(2)


def _run(arguments: list[str]) -> None:
    # The guard runs in hooks, and loading the parser of arguments would double its time.
    match arguments:
        case ["guard", base, head, *flags] if _is_plain_guard_call(base, head, flags):
            from handlers.cli.guard import guard

            guard(base, head, json=bool(flags))
        case _:
            _dispatch()


def _is_plain_guard_call(base: str, head: str, flags: list[str]) -> bool:
    has_option = base.startswith("-") or head.startswith("-")
    return flags in ([], ["--json"]) and not has_option


def _cause(error: Exception) -> str | None:
    """What to tell the user, or None for a fault of Frankie's own, which needs its traceback."""
    import shutil

    match error:
        case UserError() | Blocked() | Unavailable():
            return str(error)
        case ImportError() | FileNotFoundError(filename="git") if not shutil.which("git"):
            # GitPython looks for git when it is imported.
            return "git is not on the PATH. Install git 2.38 or later."
        case OSError() if error.filename:
            return f"{error.filename}: {error.strerror}. Check that path, and who owns it."
        case UnicodeEncodeError(reason="surrogates not allowed"):
            return (
                "An argument or a file's name is not UTF-8. "
                "Set the terminal to UTF-8, or rename the file."
            )
    return None


def _dispatch() -> None:
    from importlib.metadata import distribution

    import typer

    package = distribution("frankie")
    commands = package.entry_points.select(group="frankie.commands")
    called = sys.argv[1] if len(sys.argv) > 1 else ""
    if called == "--version":
        print(package.version)
        return
    program = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)
    program.pretty_exceptions_enable = False
    program.callback(help="Frankie turns a spec in a pull request into a verified pull request.")(
        lambda: None
    )
    if called and not called.startswith("-") and called not in commands.names:
        names = ", ".join(sorted(commands.names))
        raise UserError(f"There is no command {called!r}. The commands are: {names}.")
    for entry in commands.select(name=called) or commands:
        command = entry.load()
        if isinstance(command, typer.Typer):
            program.add_typer(command, name=entry.name)
        else:
            program.command(entry.name)(command)
    program(prog_name="frankie")
