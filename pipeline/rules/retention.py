"""What a run keeps once its pull request has been closed for longer than transcripts are kept."""

from dataclasses import replace

from pipeline.rules.transitions import drop_candidate
from pipeline.run import Head, Run
from pipeline.run.orders import Orders


def after_retention(run: Run) -> Run:
    """The run without what was never pushed, or, once it is merged, without any text."""
    if run.lifecycle.merged:
        return _erased(run)
    if run.work.candidate:
        run = replace(drop_candidate(run), verification=None)
    # The examiner's tests go with the transcripts, so a reopened run must have them written again.
    return replace(run, examination=run.examination.for_new_spec())


def _erased(run: Run) -> Run:
    """A merged pull request cannot be reopened, so nothing will read its spec or receipt again."""
    return Run(
        lifecycle=replace(run.lifecycle, handoff=None, erased=True),
        orders=Orders(handled=run.orders.handled),
        head=Head(run.head.commit, run.head.tree),
        base_branch=run.base_branch,
        fingerprint=run.fingerprint,
    )
