"""One deployment: its table, bucket, queue and functions."""

import json
import math
import os
import time
from dataclasses import dataclass
from typing import Self

from app.aws.account import Account, Refused
from pipeline.errors import UserError
from pipeline.ports.store import RunKey

LONGEST_DELAY = 900  # SQS's. The sweep finds the timers that are further off.


@dataclass(frozen=True)
class Stack:
    account: Account
    name: str
    table: str
    bucket: str
    queue: str

    @classmethod
    def named(cls, account: Account, name: str) -> Self:
        found = outputs(account, name)
        return cls(account, name, found["Table"], found["Bucket"], found["Queue"])

    @classmethod
    def of_this_function(cls) -> Self:
        env = os.environ
        return cls(Account(), env["STACK"], env["TABLE"], env["BUCKET"], env["QUEUE"])

    def function(self, name: str) -> str:
        return f"{self.name}-{name}"

    def start(self, function: str, event: object) -> None:
        """Invoke a function without waiting for its end."""
        options = {"InvocationType": "Event", "Payload": json.dumps(event)}
        self.account.call("lambda", "invoke", FunctionName=self.function(function), **options)

    def wake(self, key: RunKey, at: float = 0) -> None:
        """Queue a step for the time `at`. A message that is lost or doubled does no harm."""
        delay = max(0, math.ceil(at - time.time()))
        if delay <= LONGEST_DELAY:
            body = json.dumps(key)
            self.account.call(
                "sqs",
                "send_message",
                QueueUrl=self.queue,
                MessageBody=body,
                DelaySeconds=delay,
                MessageGroupId=str(key.repo_id),  # So that SQS gives repositories a fair share.
            )


def outputs(account: Account, name: str) -> dict[str, str]:
    advice = "Check its name (--aws or FRANKIE_AWS_STACK) and the region, or run `make deploy`."
    try:
        [stack] = account.call("cloudformation", "describe_stacks", StackName=name)["Stacks"]
    except Refused as error:
        raise UserError(f"The stack {name} cannot be read. {error} {advice}") from error
    found = {output["OutputKey"]: output["OutputValue"] for output in stack.get("Outputs", ())}
    if not {"Table", "Bucket", "Queue"} <= found.keys():
        raise UserError(f"The stack {name} is not a finished deployment of Frankie. {advice}")
    return found
