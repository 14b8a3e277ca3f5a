"""What ministack's check of each call against its role leaves out: names, indexes and keys."""

import json
from fnmatch import fnmatchcase

from tests.aws.emulator import REGION

_ANY_PARAMETER = {"Effect": "Allow", "Action": "ssm:GetParameters*", "Resource": "*"}
_IN_TRANSACTIONS = {
    "Update": "UpdateItem",
    "Delete": "DeleteItem",
    "ConditionCheck": "ConditionCheckItem",
}


class Rights:
    def __init__(self, stack):
        self._stack = stack
        self._statements = {}
        for function in ("webhook", "slack", "step", "sweep"):
            policy = stack.account.call(
                "iam", "get_role_policy", RoleName=self._role(function), PolicyName=function
            )
            self._statements[function] = [s for s in policy["PolicyDocument"]["Statement"] if s]
            self.add(function, "parameters", _ANY_PARAMETER)

    def add(self, function, name, statement):
        document = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        options = {"RoleName": self._role(function), "PolicyName": name, "PolicyDocument": document}
        self._stack.account.call("iam", "put_role_policy", **options)

    def remove(self, function, name):
        self._stack.account.call(
            "iam", "delete_role_policy", RoleName=self._role(function), PolicyName=name
        )

    def lacking(self, call):
        needs = _needs(call) if call.caller else []
        return call.refused or not all(self.allows(call.caller, *need) for need in needs)

    def allows(self, function, action, resource, key=""):
        return any(
            _grants(statement, action, resource, key) for statement in self._statements[function]
        )

    def _role(self, function):
        found = self._stack.account.call(
            "lambda", "get_function", FunctionName=self._stack.function(function)
        )
        return found["Configuration"]["Role"].rpartition("/")[2]


def _grants(statement, action, resource, key):
    def matches(value, patterns):
        return any(
            fnmatchcase(value, p) for p in ([patterns] if isinstance(patterns, str) else patterns)
        )

    keys = (
        statement.get("Condition", {})
        .get("ForAllValues:StringLike", {})
        .get("dynamodb:LeadingKeys", "*")
    )
    arn = f"arn:aws:{action.partition(':')[0]}:{REGION}:000000000000:{resource}"
    return (
        matches(action, statement["Action"])
        and matches(arn, statement["Resource"])
        and matches(key, keys)
    )


def _needs(call):
    service, _, operation = call.what.partition(".")
    if service == "AmazonSSM":
        sent = json.loads(call.body)
        return [
            (f"ssm:{operation}", f"parameter{name}") for name in sent.get("Names") or [sent["Path"]]
        ]
    if not service.startswith("DynamoDB"):
        return []
    sent = json.loads(call.body)
    if "TransactItems" not in sent:
        return [_of_table(operation, sent)]
    needs = []
    for item in sent["TransactItems"]:
        [(kind, part)] = item.items()
        needs.append(_of_table(_IN_TRANSACTIONS[kind], part))
    return needs


def _of_table(operation, sent):
    index = f"/index/{sent['IndexName']}" if "IndexName" in sent else ""
    key = sent.get("Key", {}).get("pk") or sent.get("ExpressionAttributeValues", {}).get(
        ":pk", {"S": ""}
    )
    return f"dynamodb:{operation}", f"table/{sent['TableName']}{index}", key["S"]
