"""DynamoDB in plain values. Every call blocks."""

import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from app.aws.account import Account, Refused
from pipeline.errors import Unavailable

Item = dict[str, Any]

DELETE = "delete"

_KINDS = {"": "ConditionCheck", DELETE: "Delete"}
_TRIES = 12
_CONTENTION = {"TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"}


class ItemKey(NamedTuple):
    pk: str
    sk: str = "-"


@dataclass(frozen=True)
class Change:
    """To one item. In the expressions, `#name` is the attribute and `:name` is the value of that name."""

    place: ItemKey
    update: str  # In a transaction it can also be DELETE, or empty to test the condition alone.
    values: Mapping[str, Any] = field(default_factory=dict)
    condition: str = ""
    otherwise: type[Exception] = ValueError


class Table:
    def __init__(self, account: Account, name: str) -> None:
        self._account, self._name = account, name

    def get(self, place: ItemKey) -> Item:
        return _plain(
            self._call("get_item", Key=_typed(place._asdict()), ConsistentRead=True).get("Item", {})
        )

    def under(self, place: ItemKey) -> list[Item]:
        """The items whose sort key begins with the place's, in order."""
        return self.query(
            "#pk = :pk AND begins_with(#sk, :sk)", place._asdict(), ConsistentRead=True
        )

    def query(self, condition: str, values: Mapping[str, Any], **options: Any) -> list[Item]:
        return self._all(
            "query", **_expressions(values, KeyConditionExpression=condition), **options
        )

    def scan(self, index: str) -> list[Item]:
        return self._all("scan", IndexName=index, ConsistentRead=True)

    def change(self, change: Change) -> Item:
        """Answer with the item as it now is."""
        return _plain(
            self._write([change], "update_item", ReturnValues="ALL_NEW", **_request(change))[
                "Attributes"
            ]
        )

    def together(self, *changes: Change) -> None:
        """All or nothing. Of the conditions that fail, the first raises its `otherwise`."""
        items = [
            {_KINDS.get(c.update, "Update"): {"TableName": self._name, **_request(c)}}
            for c in changes
        ]
        self._write(list(changes), "transact_write_items", TransactItems=items)

    def _write(self, changes: list[Change], operation: str, **parameters: Any) -> dict[str, Any]:
        """Any write is refused while a transaction holds its item, and botocore does not try those again."""
        for attempt in range(_TRIES):
            try:
                return self._call(operation, **parameters)
            except Refused as error:
                codes = _codes(error)
                if _CONTENTION.isdisjoint(codes):
                    failed = (
                        c.otherwise
                        for c, code in zip(changes, codes, strict=False)
                        if "ConditionalCheck" in code
                    )
                    raise next(failed, None) or error from None
            time.sleep(random.uniform(0, min(0.01 * 2**attempt, 1)))
        raise Unavailable("the table is too busy")

    def _call(self, operation: str, **parameters: Any) -> dict[str, Any]:
        table = {} if "TransactItems" in parameters else {"TableName": self._name}
        return self._account.call("dynamodb", operation, **table, **parameters)

    def _all(self, operation: str, **parameters: Any) -> list[Item]:
        pages = self._account.pages("dynamodb", operation, TableName=self._name, **parameters)
        return [_plain(item) for page in pages for item in page["Items"]]


def setting(place: ItemKey, values: Mapping[str, Any], **terms: Any) -> Change:
    return Change(
        place, "SET " + ", ".join(f"#{name} = :{name}" for name in values), values, **terms
    )


def _codes(error: Refused) -> list[str]:
    reasons = error.response.get("CancellationReasons")
    return (
        [reason.get("Code", "") for reason in reasons]
        if reasons
        else [error.code.removesuffix("Exception")]
    )


def _request(change: Change) -> dict[str, Any]:
    update = "" if change.update in _KINDS else change.update
    expressions = _expressions(
        change.values, UpdateExpression=update, ConditionExpression=change.condition
    )
    return {"Key": _typed(change.place._asdict()), **expressions}


def _expressions(values: Mapping[str, Any], **expressions: str) -> dict[str, Any]:
    """DynamoDB refuses a name or a value that no expression uses, and anything empty."""
    text = " ".join(expressions.values())
    parts = {
        **expressions,
        "ExpressionAttributeNames": {name: name[1:] for name in re.findall(r"#\w+", text)},
        "ExpressionAttributeValues": _typed(
            {name: values[name[1:]] for name in re.findall(r":\w+", text)}
        ),
    }
    return {name: part for name, part in parts.items() if part}


def _typed(values: Mapping[str, Any]) -> dict[str, Any]:
    kinds = {bool: "BOOL", bytes: "B", str: "S"}
    return {
        n: {kinds[type(v)]: v} if type(v) in kinds else {"N": repr(v)} for n, v in values.items()
    }


def _plain(item: Mapping[str, Any]) -> Item:
    def number(text: str) -> float:
        return int(text) if text.isdigit() else float(text)

    return {
        name: number(value) if kind == "N" else value
        for name, one in item.items()
        for kind, value in one.items()
    }
