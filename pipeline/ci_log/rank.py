"""How much each line is worth. A sign of failure lends weight to the lines around it, fading with distance."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from pipeline.ci_log import tap
from pipeline.ci_log.signs import Sign, sign_of

_WEIGHT = {
    Sign.FAILED_TEST: 1.0,
    Sign.EXIT: 0.8,
    Sign.ERROR: 0.8,
    Sign.TROUBLE: 0.25,
    Sign.WARNING: 0.08,
    Sign.FRAME: 0.05,
}
# The share of weight that passes to the next line. Details follow an error, but come before an exit.
_AFTER_A_SIGN, _THROUGH_ROUTINE, _BEFORE_A_SIGN, _BEFORE_AN_EXIT = 0.965, 0.7, 0.88, 0.955
_ELSEWHERE = (
    0.3  # The share of its weight that a sign keeps, away from the tests that are known to fail.
)
_NUMBER = re.compile(
    r"(?!(?<![\w.:])0(?![\w.:]))\d[\da-f]*"
)  # But for a lone 0: "Failures: 0" is not like the rest.


def worth(lines: Sequence[str], failing: Collection[str]) -> list[float]:
    shapes = [_NUMBER.sub("1", line[:300]) for line in lines]
    sign_by_shape = {
        shape: sign_of(line) for shape, line in dict(zip(shapes, lines, strict=True)).items()
    }
    signs = [sign_by_shape[shape] for shape in shapes]
    for at in tap.asides(lines):
        signs[at] = Sign.ROUTINE
    end = end_of_failure(lines)
    own = list(_own_weights(shapes, signs, end))
    if named := _naming(lines, signs, failing):
        own = list(_favouring(named, own, signs))
    lent = _spread(own, signs, end)
    repeats = Counter(shapes)
    worths = [
        lent[at] * _brevity(line, signs[at], repeats[shapes[at]]) for at, line in enumerate(lines)
    ]
    for at in _headings(lines, signs, end):
        worths[at] = 1
    return worths


def end_of_failure(lines: Sequence[str]) -> int:
    """GitHub's runner marks where a step failed. What follows is clean-up."""
    errors = [at for at, line in enumerate(lines) if line.startswith("##[error]")]
    clean_up = (at for at, line in enumerate(lines) if line == "Post job cleanup.")
    return errors[-1] if errors else next(clean_up, len(lines) - 1)


def _own_weights(shapes: list[str], signs: list[Sign], end: int) -> Iterator[float]:
    """A repeat says less. Of many failures the first and the last are shown in depth, rather than all by name."""
    totals = Counter(signs)
    seen: Counter[str | Sign] = Counter()
    for at, (shape, sign) in enumerate(zip(shapes, signs, strict=True)):
        seen[shape] += 1
        seen[sign] += 1
        from_edge = min(seen[sign], totals[sign] - seen[sign] + 1)
        nearness = 0.3 if at > end else 0.6 + 0.4 / (1 + (end - at) / 300)
        yield _WEIGHT.get(sign, 0) * nearness / seen[shape] ** 0.5 / from_edge**0.25


def _naming(lines: Sequence[str], signs: list[Sign], tests: Collection[str]) -> set[int]:
    """Where one of the tests is said to fail."""
    if not tests:
        return set()
    title = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, tests))})(?!\w)")
    return {
        at
        for at, sign in enumerate(signs)
        if sign in (Sign.FAILED_TEST, Sign.ERROR) and title.search(lines[at])
    }


def _favouring(named: set[int], own: list[float], signs: list[Sign]) -> Iterator[float]:
    """A failure's account runs until the next test's. Passing tests log errors too, and old failures are no news."""
    within, heaviest = False, max(own[at] for at in named)
    for at, (weight, sign) in enumerate(zip(own, signs, strict=True)):
        if at in named or sign in (Sign.FAILED_TEST, Sign.ROUTINE):
            within = at in named
        yield weight / heaviest if within else weight if sign is Sign.EXIT else weight * _ELSEWHERE


def _spread(own: list[float], signs: list[Sign], end: int) -> list[float]:
    exits = [weight if sign is Sign.EXIT else 0 for weight, sign in zip(own, signs, strict=True)]
    exits[end] = max(exits[end], 0.6)
    after = _fading(
        (w, _THROUGH_ROUTINE if s is Sign.ROUTINE else _AFTER_A_SIGN)
        for w, s in zip(own, signs, strict=True)
    )
    before = _fading((weight, _BEFORE_A_SIGN) for weight in reversed(own))[::-1]
    before_exit = _fading((weight, _BEFORE_AN_EXIT) for weight in reversed(exits))[::-1]
    return list(map(max, after, before, before_exit))


def _fading(weights_and_shares: Iterable[tuple[float, float]]) -> list[float]:
    carried = 0.0
    return [carried := max(weight, carried * share) for weight, share in weights_and_shares]


def _brevity(line: str, sign: Sign, repeats: int) -> float:
    """Long, routine and much-repeated lines say less for their bytes."""
    routine = 0.5 if sign is Sign.ROUTINE else 1
    repeated = repeats**0.1 if sign is Sign.PLAIN and len(line) > 8 else 1
    return float(routine / repeated / max(1, len(line) / 80) ** 0.4)


def _headings(lines: Sequence[str], signs: list[Sign], end: int) -> list[int]:
    """The job's name, and the command that failed."""
    headings = [at for at in range(end) if signs[at] is Sign.HEADING]
    return [
        at for at in headings if at == headings[-1] or lines[at].startswith("Complete job name")
    ]
