"""Why a run waits, or needs a person, and what that person can do."""

from collections.abc import Collection, Sequence

from guardrails.budgets import Budget, Limits
from guardrails.verdict import Finding
from pipeline.facts import Blame, CheckStatus, Diagnosis, Feedback
from pipeline.run import Handoff, HandoffReason, Run
from pipeline.snapshot import Snapshot
from pipeline.text.markdown import code, escape_markdown

_TRY_AGAIN = "comment `/frankie` to try again, with an instruction if you have one."

_WHY_SPENT = {
    Budget.FIX_PUSHES: "I have pushed that many fixes, and more is needed.",
    Budget.LOCAL_RETRIES: "My change still fails before the push, so I have not pushed it.",
    Budget.BOT_ROUNDS: "Review bots keep asking for more.",
    Budget.HOURS: "That is the time that I have spent working or waiting for CI.",
}

APPROVED = Handoff(
    HandoffReason.APPROVED,
    "This pull request needs another commit, but it is approved or queued, "
    "so I have pushed nothing.",
    "Comment `/frankie` if I may push.",
)


def awaited_checks(names: Collection[str]) -> str:
    if not names:
        return "CI to start"
    listed = ", ".join(map(code, sorted(names)[:5]))
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return f"CI: {listed}{more}"


def awaited_end_of(reason: str) -> str:
    return f"another try ({escape_markdown(reason, 200)})"


def declined(reason: str) -> Handoff:
    return Handoff(HandoffReason.DECLINED, reason, "Once that is fixed, comment `/frankie`.")


def edited_after_trigger(name: str) -> Handoff:
    text = f"Someone without write permission edited {name} after I was asked to build it."
    return Handoff(
        HandoffReason.DECLINED, text, "Read it as it stands now, then comment `/frankie`."
    )


def blocked(reason: str) -> Handoff:
    first, _, rest = reason.partition("\n")
    return Handoff(HandoffReason.BLOCKED, first, "Once that is fixed, " + _TRY_AGAIN, rest)


def handed_off(reason: str) -> Handoff:
    return Handoff(
        HandoffReason.BLOCKED, reason, "Answer in a comment, or push a commit, and I will go on."
    )


def failed(error: str) -> Handoff:
    return Handoff(
        HandoffReason.FAILED,
        "An error in Frankie itself keeps stopping me.",
        "Ask whoever runs Frankie to look at its log. Then " + _TRY_AGAIN,
        error,
    )


def out_of_dollars(cap: float) -> Handoff:
    text = (
        "The budget of dollars is spent: "
        f"the next model call could pass this pull request's cap of ${cap:g}."
    )
    return Handoff(
        HandoffReason.DOLLARS,
        text,
        "Comment `/frankie budget DOLLARS` to raise the cap, and I will go on from here.",
    )


def spent(budget: Budget, run: Run, limits: Limits) -> Handoff:
    if budget is Budget.STEPS:
        text = f"The budget of steps ({limits.steps} for the life of a pull request) is spent."
        return Handoff(
            HandoffReason.BUDGET,
            text,
            "Finish by hand, or open a new pull request from this branch.",
        )
    amounts = {
        Budget.FIX_PUSHES: limits.fix_pushes,
        Budget.LOCAL_RETRIES: limits.local_retries,
        Budget.BOT_ROUNDS: limits.bot_rounds,
        Budget.HOURS: limits.hours,
    }
    text = "I am going in circles: an earlier version of the code, or a failure, has come back."
    if budget in amounts:
        text = f"The budget of {budget} ({amounts[budget]:g}) is spent. {_WHY_SPENT[budget]}"
    return Handoff(HandoffReason.BUDGET, text, "Have a look, then " + _TRY_AGAIN, _open_work(run))


def their_commit(run: Run) -> Handoff:
    text = f"Commit {run.head.commit[:7]} is not mine, and it does not pass. I have left it alone."
    return Handoff(
        HandoffReason.THEIR_COMMIT,
        text,
        "Push a fix, or comment `/frankie` to have me fix it.",
        _open_work(run),
    )


def guard(findings: Sequence[Finding]) -> Handoff:
    ids = " ".join(finding.id for finding in findings)
    return Handoff(
        HandoffReason.GUARD,
        "The test-integrity guard has refused my change twice. "
        "Nothing was pushed, and the patch is kept.",
        f"If the change is right, comment `/frankie allow {ids}`. If not, " + _TRY_AGAIN,
        "\n".join(f"{found.id} {found.path}:{found.line}: {found.reason}" for found in findings),
    )


def workflow_edit(patch: str) -> Handoff:
    text = "The change edits a workflow, and this App has no permission to push one."
    return Handoff(
        HandoffReason.BLOCKED,
        text,
        "Apply the patch in my status comment and push. I will add the rest.",
        patch,
    )


def red(diagnoses: Sequence[Diagnosis]) -> Handoff:
    causes = {
        Blame.OURS: "is red, and I found nothing to change for it",
        Blame.FLAKY: "looks flaky, and rerunning it is not possible or has not helped",
        Blame.BASE: "is required, and is red on the base branch too",
        Blame.PERSON: "needs a person",
    }
    text = "\n".join(
        f"`{found.name}` {causes[found.blame]}. {found.reason}" for found in diagnoses[:10]
    )
    return Handoff(
        HandoffReason.CI,
        text,
        "I will go on when CI turns green, or when you comment `/frankie`.",
        diagnoses[0].excerpt,
    )


def not_rerun(names: Collection[str], refusal: str) -> Handoff:
    listed = ", ".join(f"`{name}`" for name in names)
    text = f"GitHub will not let me rerun {listed}, which looks flaky."
    return Handoff(
        HandoffReason.CI, text, "Rerun it yourself. I will go on when CI turns green.", refusal
    )


def silent_ci(unfinished: Collection[str], missing: Collection[str], pr: Snapshot) -> Handoff:
    lines = [f"There has been no news from CI for {pr.limits.ci_silence_hours:g} hours."]
    phases = {check.name: f": it is {check.phase}" for check in pr.checks if check.phase}
    lines += [
        f"`{name}` has not finished{phases.get(name, '')}." for name in sorted(unfinished)[:10]
    ]
    for name in sorted(missing)[:10]:
        role = "is required" if name in pr.required else "ran on the commit before"
        lines.append(f"`{name}` {role}, but never reported.")
    if not pr.checks:
        lines.append("No check started on this commit.")
    if pr.draft and not unfinished:
        lines.append("This pull request is a draft, and CI may skip drafts.")
    return Handoff(
        HandoffReason.CI,
        "\n".join(lines),
        "I will go on when CI turns green. "
        "To skip an optional check that waits for a person or never reported, comment `/frankie`.",
    )


def unread(facts: Collection[str]) -> Handoff:
    return Handoff(
        HandoffReason.UNREAD,
        f"GitHub will not show me {', or '.join(sorted(facts))}, so I could not call this ready.",
        "I will go on when it does. To go on without that, comment `/frankie`, and the receipt "
        "will say so. Whoever runs Frankie can learn more from `frankie doctor --pr`.",
    )


def tests_never_ran(run: Run) -> Handoff:
    checks = run.verification.checks if run.verification else ()
    detail = "\n".join(
        f"{c.command}: {c.status}\n{c.detail}" for c in checks if c.status is not CheckStatus.PASSED
    )
    advice = (
        "Give me a test command that works in `.frankie/config.yml`, or run the tests in CI. Then "
        + _TRY_AGAIN
    )
    return Handoff(
        HandoffReason.CI,
        "This repository has tests, but they have not passed here or in CI.",
        advice,
        detail,
    )


def escalated(items: Sequence[Feedback]) -> Handoff:
    text = "\n".join(f"A comment by {item.author} needs a decision: {item.reply}" for item in items)
    return Handoff(
        HandoffReason.ESCALATED,
        text,
        "Say what you want done, or comment `/frankie` to go on as it stands.",
    )


def _open_work(run: Run) -> str:
    return "\n\n".join(task.text for task in run.work.tasks)
