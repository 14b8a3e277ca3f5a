"""Until its fault, a run asks of DynamoDB just what the clean run did, so those answers are taped.

That saves half of the time. At the fault, a new table gets the items that the clean run's held,
and the run goes live.
"""

from app.aws.account import Refused

_READS = ("get_item", "query", "scan", "get_object")
_BATCH = 25  # The most that DynamoDB takes in one write.


class _Account:
    def __init__(self, stack):
        self.real = stack.account
        self.table = stack.table
        self.items = []

    def ask(self, how, service, operation, **parameters):
        return getattr(self.real, how)(service, operation, **parameters)

    def call(self, *arguments, **parameters):
        return self.ask("call", *arguments, **parameters)

    def pages(self, *arguments, **parameters):
        return self.ask("pages", *arguments, **parameters)


class Recording(_Account):
    def __init__(self, stack, tape):
        super().__init__(stack)
        self.tape = tape

    def ask(self, how, service, operation, **parameters):
        try:
            answer = super().ask(how, service, operation, **parameters)
        except Refused as refusal:
            answer = refusal
        if operation not in _READS:
            self.items = all_items(self.real, self.table)
        self.tape.append((operation, answer, self.items))
        return _given(answer)


class Replaying(_Account):
    def __init__(self, stack, tape, is_live):
        super().__init__(stack)
        self.tape = iter(tape)
        self.is_live = is_live

    def ask(self, how, service, operation, **parameters):
        if not self.is_live():
            taped, answer, self.items = next(self.tape)
            assert taped == operation, "the run has left the clean one's path before its fault"
            return _given(answer)
        while self.items:
            puts = [{"PutRequest": {"Item": item}} for item in self.items[:_BATCH]]
            self.items = self.items[_BATCH:]
            done = self.real.call("dynamodb", "batch_write_item", RequestItems={self.table: puts})
            assert not done["UnprocessedItems"]
        return super().ask(how, service, operation, **parameters)


def all_items(account, table):
    items = []
    for page in account.pages("dynamodb", "scan", TableName=table, ConsistentRead=True):
        items += page["Items"]
    return items


def _given(answer):
    if isinstance(answer, Refused):
        raise answer
    return answer
