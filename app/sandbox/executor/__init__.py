"""The program inside every sandbox: a JSON request in, a JSON reply out.

It is no security boundary. The code that it runs can tamper with it, so Frankie trusts nothing that
it says. Its modules use only the standard library and import each other relatively, as nothing else
of Frankie is inside the sandbox.
"""

JsonReply = dict[str, object]

MB = 1 << 20


class Refusal(Exception):
    """A request cannot be carried out. The message becomes the reply's `error`."""


def command(python: str, folder: str) -> list[str]:
    """The command line that starts the executor, whose own folder is `folder`."""
    start = "import sys; sys.path.append(sys.argv[1]); from executor.main import main; main()"
    parent = folder.rpartition("/")[0]
    return [python, "-I", "-S", "-c", start, parent]
