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
_TYPES = {bool: "BOOL", bytes: "B", str: "S"}
_TRIES = 12
_CONTENTION = {"TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"}


class ItemKey(NamedTuple):
    pk: str
    sk: str = "-"


@dataclass(frozen=True)
class ItemWrite:
    """A write to one item. In expressions, `#name` is the attribute and `:name` its value."""

    key: ItemKey
    update: str  # In a transaction it can also be DELETE, or empty to test the condition alone.
    values: Mapping[str, Any] = field(default_factory=dict)
    condition: str = ""
    otherwise: type[Exception] = ValueError


class DynamoTable:
    def __init__(self, account: Account, name: str) -> None:
        self._account = account
        self._name = name

    def get(self, key: ItemKey) -> Item:
        return _plain(
            self._call("get_item", Key=_typed(key._asdict()), ConsistentRead=True).get("Item", {})
        )

    def under(self, key: ItemKey) -> list[Item]:
        """The items whose sort key begins with that of `key`, in order."""
        return self.query("#pk = :pk AND begins_with(#sk, :sk)", key._asdict(), ConsistentRead=True)

    def query(self, condition: str, values: Mapping[str, Any], **options: Any) -> list[Item]:
        return self._all(
            "query", **_expressions(values, KeyConditionExpression=condition), **options
        )

    def scan(self, index: str) -> list[Item]:
        return self._all("scan", IndexName=index, ConsistentRead=True)

    def change(self, change: ItemWrite) -> Item:
        """Return the item as it now is."""
        return _plain(
            self._write([change], "update_item", ReturnValues="ALL_NEW", **_request(change))[
                "Attributes"
            ]
        )

    def together(self, *changes: ItemWrite) -> None:
        """All or nothing. Of the conditions that fail, the first raises its `otherwise`."""
        items = [
            {_KINDS.get(c.update, "Update"): {"TableName": self._name, **_request(c)}}
            for c in changes
        ]
        self._write(list(changes), "transact_write_items", TransactItems=items)

    def _write(self, changes: list[ItemWrite], operation: str, **parameters: Any) -> dict[str, Any]:
        """Write, and try again while a transaction holds the item, which botocore does not."""
        for attempt in range(_TRIES):
            try:
                return self._call(operation, **parameters)
            except Refused as error:
                codes = _codes(error)
                if _CONTENTION.isdisjoint(codes):
                    raise _failure(changes, codes) or error from None
            time.sleep(random.uniform(0, min(0.01 * 2**attempt, 1)))
        raise Unavailable("the table is too busy")

    def _call(self, operation: str, **parameters: Any) -> dict[str, Any]:
        table = {} if "TransactItems" in parameters else {"TableName": self._name}
        return self._account.call("dynamodb", operation, **table, **parameters)

    def _all(self, operation: str, **parameters: Any) -> list[Item]:
        pages = self._account.pages("dynamodb", operation, TableName=self._name, **parameters)
        items: list[Item] = []
        for page in pages:
            items += map(_plain, page["Items"])
        return items


def setting(key: ItemKey, values: Mapping[str, Any], **terms: Any) -> ItemWrite:
    return ItemWrite(
        key, "SET " + ", ".join(f"#{name} = :{name}" for name in values), values, **terms
    )


def _codes(error: Refused) -> list[str]:
    """Why each change of a transaction was refused, or why a single write was."""
    reasons = error.response.get("CancellationReasons")
    if reasons:
        return [reason.get("Code", "") for reason in reasons]
    return [error.code.removesuffix("Exception")]


def _failure(changes: list[ItemWrite], codes: list[str]) -> type[Exception] | None:
    """The error that the first change whose condition failed asks for."""
    for change, code in zip(changes, codes, strict=False):
        if "ConditionalCheck" in code:
            return change.otherwise
    return None


def _request(change: ItemWrite) -> dict[str, Any]:
    update = "" if change.update in _KINDS else change.update
    expressions = _expressions(
        change.values, UpdateExpression=update, ConditionExpression=change.condition
    )
    return {"Key": _typed(change.key._asdict()), **expressions}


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
    """In DynamoDB's notation. boto3's own takes no floats, and gives every number as a Decimal."""
    typed = {}
    for name, value in values.items():
        kind = _TYPES.get(type(value))
        typed[name] = {kind: value} if kind else {"N": repr(value)}
    return typed


def _plain(item: Mapping[str, Any]) -> Item:
    plain = {}
    for name, typed in item.items():
        [(kind, value)] = typed.items()
        plain[name] = _number(value) if kind == "N" else value
    return plain


def _number(text: str) -> float:
    return int(text) if text.isdigit() else float(text)
