"""Compare what the tests are, and what runs them, before and after a change."""

from collections.abc import Mapping, Sequence

from guardrails.verdict import FileChange, Verdict


def inspect(changes: Sequence[FileChange], base: Mapping[str, bytes] | None = None) -> Verdict:
    """Apply every rule to a change.

    `base` is the tree before it. A few of its files are read, to tell cheats from lookalikes.
    """
    from guardrails.integrity.inspection import verdict_on  # So that importing `paths` stays cheap.

    return verdict_on(changes, {} if base is None else base)
