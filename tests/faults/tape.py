"""Until its fault, a run asks of DynamoDB just what the clean run did, and that is half of all the time taken.

So those answers are taped. At the fault, a new table gets the items that the clean run's held, and the run goes live.
"""

from app.aws.account import Refused


class _Account:
    def __init__(self, stack, tape):
        self.real, self.table, self.tape = stack.account, stack.table, tape

    def ask(self, how, service, operation, **parameters):
        return getattr(self.real, how)(service, operation, **parameters)

    def call(self, *arguments, **parameters):
        return self.ask("call", *arguments, **parameters)

    def pages(self, *arguments, **parameters):
        return self.ask("pages", *arguments, **parameters)


class Recording(_Account):
    def ask(self, how, service, operation, **parameters):
        try:
            answer = super().ask(how, service, operation, **parameters)
        except Refused as refusal:
            answer = refusal
        pages = self.real.pages("dynamodb", "scan", TableName=self.table, ConsistentRead=True)
        self.tape.append((operation, answer, [item for page in pages for item in page["Items"]]))
        return _given(answer)


class Replaying(_Account):
    def __init__(self, stack, tape, is_live):
        super().__init__(stack, iter(tape))
        self.is_live, self.items = is_live, []

    def ask(self, how, service, operation, **parameters):
        if not self.is_live():
            taped, answer, self.items = next(self.tape)
            assert taped == operation, "the run has left the clean one's path before its fault"
            return _given(answer)
        while self.items:
            puts, self.items = (
                [{"PutRequest": {"Item": item}} for item in self.items[:25]],
                self.items[25:],
            )
            assert not self.real.call(
                "dynamodb", "batch_write_item", RequestItems={self.table: puts}
            )["UnprocessedItems"]
        return super().ask(how, service, operation, **parameters)


def _given(answer):
    if isinstance(answer, Refused):
        raise answer
    return answer
