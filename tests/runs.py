"""Build runs for tests, one fact at a time."""

from dataclasses import fields, replace

from pipeline.run import Run, State

_PARTS = ("lifecycle", "backoff", "orders", "spec", "work", "outbox", "feedback", "one_offs")


def changed(run, **facts):
    """`run`, with each fact set on the run itself or on the part that has a field of that name."""
    for name, value in facts.items():
        if _has(run, name):
            run = replace(run, **{name: value})
        else:
            [part] = [part for part in _PARTS if _has(getattr(run, part), name)]
            run = replace(run, **{part: replace(getattr(run, part), **{name: value})})
    return run


def run_in(state=State.IDLE, **facts):
    return changed(Run(), state=state, **facts)


def _has(record, name):
    return any(field.name == name for field in fields(record))
