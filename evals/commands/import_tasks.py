"""`frankie eval import`."""

from pathlib import Path

from evals.commands.common import print_json, progress
from evals.swebench.importer import import_task
from evals.swebench.tasks import read_tasks
from pipeline.errors import UserError


def import_tasks(file: Path, repos: Path, out: Path, as_json: bool) -> int:
    """Make the cases and report. Returns the exit status, which is 1 if a task was skipped."""
    tasks = read_tasks(file)
    if not repos.is_dir():
        raise UserError(f"{repos} is not a folder. Give --repos the one that holds the clones.")
    out.mkdir(parents=True, exist_ok=True)

    cases = []
    skipped = []
    for number, task in enumerate(tasks, 1):
        heading = f"[{number}/{len(tasks)}] {task.instance_id}"
        try:
            if not (out / task.instance_id).exists():  # It may have been edited since.
                import_task(task, repos.absolute(), out.absolute())
        except UserError as error:
            skipped.append({"instance_id": task.instance_id, "reason": str(error)})
            progress(f"{heading}: skipped. {error}")
        else:
            cases.append(task.instance_id)
            progress(heading)

    if as_json:
        print_json({"folder": str(out), "cases": cases, "skipped": skipped})
    else:
        print(f"{len(cases)} of {len(tasks)} tasks made a case in {out}.")
        if cases:
            options = "--model MODEL --trials 1 --out report.json --predictions predictions.jsonl"
            print(f"Next: frankie eval run --cases {out} {options}")
    return 1 if skipped else 0
