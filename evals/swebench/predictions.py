"""The file that SWE-bench's own harness grades."""

import json

from evals.suite.report import SuiteReport


def predictions(report: SuiteReport) -> bytes:
    """A line for each imported case that has been tried, with the patch of its first trial."""
    lines = []
    for case in report.cases:
        if case.patch is None:
            continue
        prediction = {
            "instance_id": case.name,
            "model_name_or_path": f"frankie-{report.model}",
            "model_patch": case.patch,
        }
        lines.append(json.dumps(prediction) + "\n")
    return "".join(lines).encode()
