"""The program inside every sandbox: a JSON request in, a JSON answer out. It uses only the standard library.

It is no boundary: the code that it runs can tamper with it, so the worker trusts nothing that it says.
Its modules import each other relatively, as nothing else of Frankie is inside the sandbox.
"""

Answer = dict[str, object]

MB = 1 << 20


class Refusal(Exception):
    pass


def command(python: str, folder: str) -> list[str]:
    """What starts the executor, whose own folder is `folder`."""
    start = "import sys; sys.path.append(sys.argv[1]); from executor.main import main; main()"
    return [python, "-I", "-S", "-c", start, folder.rpartition("/")[0]]
