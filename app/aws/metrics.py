"""Metrics as log lines in CloudWatch's embedded format, which cost nothing in an idle hour."""

import json
import time


def emit(stack: str, **values: float) -> None:
    metrics = [
        {"Name": name, "Unit": "Seconds" if name.endswith("Seconds") else "None"} for name in values
    ]
    directive = {"Namespace": "Frankie", "Dimensions": [["Stack"]], "Metrics": metrics}
    header = {"Timestamp": int(time.time() * 1000), "CloudWatchMetrics": [directive]}
    print(json.dumps({"_aws": header, "Stack": stack, **values}), flush=True)
