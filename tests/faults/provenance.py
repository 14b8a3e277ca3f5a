"""Follows what is built from a pull request's code, to show that none of it reaches another.

A sandbox in memory stamps its output with the pull request whose tree or environment it has. All
that a step learns ends up in the store, so that is where the stamps are looked for.
"""

import re
from contextvars import ContextVar

SERVING = ContextVar("serving")  # The number of the pull request whose step this task belongs to.

_STAMP = re.compile(rb"made from pull request (\d+)")
_WRITES = ("put", "put_shared", "append")


class Provenance:
    def __init__(self):
        self.leaks = set()

    def stamp(self, *owners):
        """Lines for a sandbox's output. An owner of None is the default branch."""
        return "".join(f"made from pull request {owner}\n" for owner in owners if owner)

    def note_environment(self, owner):
        if owner not in (None, SERVING.get()):
            self.leaks.add("one pull request ran in another's environment")

    def note_store_call(self, name, arguments):
        if name not in _WRITES:
            return
        [value] = [argument for argument in arguments if isinstance(argument, bytes)]
        owners = set(map(int, _STAMP.findall(value)))
        if owners and name == "put_shared":
            self.leaks.add("a result of a pull request's code was shared")
        if owners - {SERVING.get()}:
            self.leaks.add("one pull request was given another's result")
