"""Frankie's section of a pull request's description."""

from collections.abc import Iterable, Sequence

from pipeline.facts import Receipt
from pipeline.run import Run
from pipeline.text.markdown import code, escape_markdown, inert_paragraphs

ITEMS = 8

_FOOTER = (
    "<sub>Frankie keeps this section current, unless you edit it. It is no part of the spec.</sub>"
)


def plain(run: Run, receipt: Receipt, paths: Sequence[str]) -> str:
    """For a repository with no template. `paths` are the changed files, the most telling first."""
    criteria = [escape_markdown(criterion.text, 300) for criterion in run.spec.criteria]
    first = [escape_markdown(line, 300) for line in (*receipt.risks, *receipt.concerns)]
    if receipt.changed_tests:
        first.append("The existing tests that changed, which the receipt shows before and after.")
    first += map(code, paths)
    return _joined(
        [
            ("What changed", inert_paragraphs(receipt.summary or run.reviews.overview, 3000)),
            ("Why", f"The spec asks for this:\n\n{_listed(criteria)}"),
            ("Look at first", _listed(first)),
        ]
    )


def from_template(parts: Iterable[tuple[str, str]]) -> str:
    """A model's text under the template's headings. It can tick no box, and link nothing."""
    return _joined(
        (escape_markdown(heading.lstrip("# "), 200), inert_paragraphs(text, 2000))
        for heading, text in parts
    )


def _joined(parts: Iterable[tuple[str, str]]) -> str:
    blocks = [f"### {heading}\n\n{text}" for heading, text in parts if text]
    return "\n\n".join(["---", *blocks, _FOOTER])


def _listed(items: Sequence[str]) -> str:
    rows = [f"- {item}" for item in items[:ITEMS]]
    if len(items) > ITEMS:
        rows.append(f"- and {len(items) - ITEMS} more")
    return "\n".join(rows)
