"""Choose the strongest true evidence for a criterion."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.examination.facts import Exam, ExamResult, PassedTest
from pipeline.examination.grading import is_named
from pipeline.facts import Evidence, Proof
from pipeline.verification.evidence import Tried

_BY_STRENGTH = list(Proof)


def cited(evidence: Evidence, tried: Tried) -> Evidence:
    """Of the builder's tests that the reviewer cites, keep the strongest kind, and label it."""
    kinds = (
        (Proof.TEST, tried.failing - tried.lacking_names, False),
        (Proof.TEST, tried.unfinished, True),
        (Proof.NEW_TEST, tried.lacking_names | tried.unloadable, False),
    )
    for proof, tests, hangs in kinds:
        names = tuple(name for name in evidence.names if name in tests)
        if names:
            return replace(evidence, proof=proof, names=names, hangs=hangs)
    return replace(evidence, proof=Proof.READING, names=())


def strongest(evidence: Evidence, exam: Exam | None, result: ExamResult | None) -> Evidence:
    """The examiner's tests of the criterion, if they show more than what the reviewer cites."""
    if not exam or not result:
        return evidence
    tests = _tests_of(evidence.criterion.text, exam, result.passed)
    new = [test for test in tests if not test.passes_on_base]
    proof = Proof.EXAM if new else Proof.KEPT_EXAM
    if not tests or _BY_STRENGTH.index(evidence.proof) < _BY_STRENGTH.index(proof):
        return evidence
    names = tuple(test.name for test in new or tests)
    return replace(evidence, proof=proof, names=names, hangs=False, command="")


def _tests_of(criterion: str, exam: Exam, passed: Sequence[PassedTest]) -> list[PassedTest]:
    titles = [title for one in exam.coverage if one.criterion == criterion for title in one.tests]
    return [test for test in passed if any(is_named(test.name, test.file, t) for t in titles)]
