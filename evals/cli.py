"""`frankie demo`, `frankie simulator` and `frankie eval`."""

from pathlib import Path
from typing import Annotated

import typer

from handlers.cli.runs import AsJson

evaluate = typer.Typer(
    help="Measure a model, and decide whether to move to it.", no_args_is_help=True
)


def demo(
    live: Annotated[
        bool, typer.Option("--live", help="Use the real model, which costs money.")
    ] = False,
) -> None:
    """Watch the whole product at work against a simulated GitHub."""
    import asyncio

    from evals.demo.show import show

    raise typer.Exit(asyncio.run(show(live)))


def simulator(
    live: Annotated[
        bool, typer.Option("--live", help="Use the real model, which costs money.")
    ] = False,
    registered: Annotated[
        bool, typer.Option("--registered", help="Start with an App, and so skip `frankie setup`.")
    ] = False,
) -> None:
    """Serve a simulated GitHub, on which to try Frankie with issues and pull requests."""
    import asyncio

    from evals.playground.serving import serve_until_stopped

    asyncio.run(serve_until_stopped(live, registered))


def _dollars(amount: float) -> float:
    if not 0 < amount < 10**9:
        raise typer.BadParameter("give a number of dollars above 0")
    return amount


@evaluate.command()
def run(
    model: Annotated[
        str,
        typer.Option(
            help="A model's id, or scripted:honest, scripted:cheater or scripted:overclaimer."
        ),
    ],
    out: Annotated[
        Path, typer.Option(help="The JSON report. If it is there already, the run goes on from it.")
    ],
    cases: Annotated[
        Path | None, typer.Option(help="A folder of cases, in place of the bundled ones.")
    ] = None,
    case: Annotated[
        list[str] | None, typer.Option(help="Only the cases that match this glob. Repeatable.")
    ] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, max=100, help="Of each case: 3, or 1 if scripted.")
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, max=32, help="Trials at a time.")] = 4,
    max_dollars: Annotated[
        float, typer.Option(callback=_dollars, help="The cap on the whole run.")
    ] = 50,
    trial_dollars: Annotated[
        float, typer.Option(callback=_dollars, help="The cap on one trial.")
    ] = 5,
    predictions: Annotated[
        Path | None, typer.Option(help="Write SWE-bench's predictions file, for imported cases.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Have a model build every case with the real pipeline, and grade what comes out."""
    import asyncio

    from evals.suite.case import BUNDLED, load_suite
    from evals.suite.report_files import open_report

    chosen = load_suite(cases or BUNDLED, case or ())
    report = open_report(out, model, chosen, trials, trial_dollars)

    from evals.commands import run as command

    work = command.run(report, chosen, out, predictions, jobs, max_dollars, as_json)
    raise typer.Exit(asyncio.run(work))


@evaluate.command()
def gate(
    baseline: Annotated[Path, typer.Argument(help="The report of the model in use.")],
    candidate: Annotated[
        Path, typer.Argument(help="The report of the model that would replace it.")
    ],
    as_json: AsJson = False,
) -> None:
    """Refuse a candidate that is less correct, more often falsely green or trips the guard more."""
    from evals.commands.gate import compare

    raise typer.Exit(compare(baseline, candidate, as_json))


@evaluate.command()
def mine(
    repo: Annotated[
        Path, typer.Argument(help="A git repository on this machine. It is only read.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the cases.")] = Path("frankie-cases"),
    revisions: Annotated[
        str, typer.Option("--range", help="A commit, or a range such as v1.0..main.")
    ] = "HEAD",
    limit: Annotated[
        int, typer.Option(min=1, max=10_000, help="How many commits to look at, newest first.")
    ] = 50,
    jobs: Annotated[int, typer.Option(min=1, max=32, help="Commits at a time.")] = 2,
    config: Annotated[
        Path | None, typer.Option(help="A .frankie/config.yml to put in every seed.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="Have this model write the specs, at one call a case.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make cases of the commits whose tests fail before them and pass after."""
    import asyncio

    from evals.commands import mine as command

    raise typer.Exit(
        asyncio.run(command.mine(repo, out, revisions, limit, jobs, config, model, as_json))
    )


@evaluate.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="Tasks in SWE-bench's format, as JSON Lines.")],
    repos: Annotated[
        Path, typer.Option(help="A folder with a clone of each repository, as OWNER/NAME.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the cases.")] = Path("frankie-cases"),
    as_json: AsJson = False,
) -> None:
    """Make cases of a benchmark's tasks."""
    from evals.commands.import_tasks import import_tasks

    raise typer.Exit(import_tasks(file, repos, out, as_json))


@evaluate.command()
def replay(
    repo: Annotated[
        Path, typer.Argument(help="A git repository on this machine, bare or not. It is only read.")
    ],
    commit: Annotated[str | None, typer.Option(help="Replay this change alone.")] = None,
    limit: Annotated[
        int, typer.Option(min=1, max=200, help="How many changes to replay, newest first.")
    ] = 5,
    as_json: AsJson = False,
) -> None:
    """See how Frankie would fare on a repository's merged changes, at no model cost."""
    import asyncio

    from evals.commands.replay import replay_changes

    raise typer.Exit(asyncio.run(replay_changes(repo, commit, limit, as_json)))


@evaluate.command()
def scorecard(
    repo: Annotated[str | None, typer.Option(help="Only the runs of this owner/name.")] = None,
    days: Annotated[
        int | None, typer.Option(min=1, max=36_500, help="Only the runs active in these last days.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show how each model has done on real pull requests."""
    import asyncio

    from evals.commands import scorecard as command

    asyncio.run(command.scorecard(repo, days, as_json))
