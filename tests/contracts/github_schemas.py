"""Hold the simulator's traffic against GitHub's published schemas.

What Frankie sends must be valid in full. The simulator answers with only part of GitHub's fields,
so each field that it does send must exist in the schema, with a value of the right type.
"""

import json
from functools import cache
from pathlib import Path

import graphql
import jsonschema

FOLDER = Path(__file__).parents[2] / ".cache/schemas"
TYPES = {
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}


def _type_or_null(validator, kind, value, schema):
    if value is not None or not schema.get("nullable"):
        yield from jsonschema.Draft4Validator.VALIDATORS["type"](validator, kind, value, schema)


Validator = jsonschema.validators.extend(jsonschema.Draft4Validator, {"type": _type_or_null})


@cache
def document(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


@cache
def graph():
    return graphql.build_schema((FOLDER / "schema.graphql").read_text(), assume_valid=True)


def check_traffic(github):
    for call in github.calls:
        if call.route == "/graphql":
            check_graphql(call)
        else:
            check_rest(call)
    for delivery in {(d.event, d.payload.get("action")): d for d in github.deliveries}.values():
        check_delivery(delivery)


def check_rest(call):
    root = document("rest")
    operation = root["paths"][call.route][call.method.lower()]
    if call.sent:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        Validator(schema | {"components": root["components"]}).validate(call.sent)
    if call.status < 300:
        response = _resolve(operation["responses"][str(call.status)], root)
        if call.answer is not None:
            _conform(
                call.answer, response["content"]["application/json"]["schema"], root, call.route
            )


def check_delivery(delivery):
    root = document("webhooks")
    action = delivery.payload.get("action")
    name = "-".join(filter(None, [delivery.event, action])).replace("_", "-")
    schema = root["webhooks"][name]["post"]["requestBody"]["content"]["application/json"]["schema"]
    _conform(delivery.payload, schema, root, name)


def check_graphql(call):
    operation = _valid_operation(call.sent["query"])
    if call.status == 200 and "errors" not in call.answer:
        kind = (
            graph().mutation_type if operation.operation.value == "mutation" else graph().query_type
        )
        _conform_to_graph(call.answer["data"], kind, operation.selection_set)


@cache
def _valid_operation(query):
    parsed = graphql.parse(query)
    assert graphql.validate(graph(), parsed) == []
    return parsed.definitions[0]


def _conform_to_graph(value, kind, selections):
    if value is None:
        assert not graphql.is_non_null_type(kind)
    elif graphql.is_non_null_type(kind):
        _conform_to_graph(value, kind.of_type, selections)
    elif graphql.is_list_type(kind):
        for item in value:
            _conform_to_graph(item, kind.of_type, selections)
    elif graphql.is_enum_type(kind):
        assert value in kind.values
    elif selections is None:
        assert isinstance(value, {"Int": int, "Boolean": bool}.get(kind.name, str))
    else:
        for part in selections.selections:
            if part.kind == "inline_fragment":
                name = part.type_condition.name.value
                if value and value.get("__typename", name) == name:
                    _conform_to_graph(value, graph().type_map[name], part.selection_set)
            elif part.name.value != "__typename":
                field = kind.fields[part.name.value]
                _conform_to_graph(
                    value[(part.alias or part.name).value], field.type, part.selection_set
                )


def _conform(value, schema, root, place):
    forms = list(_forms(schema, root))
    if value is None:
        assert any(form.get("nullable") or "null" in _types(form) for form in forms), (
            f"{place} cannot be null"
        )
        return
    kinds = ()
    choices = []
    for form in forms:
        kinds += tuple(TYPES[name] for name in _types(form) if name != "null")
        choices += form.get("enum", ())
    assert not kinds or isinstance(value, kinds), f"{place} has the wrong type"
    if choices:
        assert value in choices, f"{place} cannot be {value}"
    if isinstance(value, list):
        for item in value[:3]:
            _conform(
                item, {"anyOf": [form["items"] for form in forms if "items" in form]}, root, place
            )
    elif isinstance(value, dict):
        for name, item in value.items():
            found = [
                form.get("properties", {}).get(name) or form.get("additionalProperties")
                for form in forms
            ]
            assert any(found), f"{place} has no field {name}"
            _conform(
                item,
                {"anyOf": [one for one in found if isinstance(one, dict)]},
                root,
                f"{place}.{name}",
            )


def _forms(schema, root):
    schema = _resolve(schema, root)
    yield schema
    for key in ("allOf", "anyOf", "oneOf"):
        for part in schema.get(key, ()):
            yield from _forms(part, root)


def _types(form):
    return [form["type"]] if isinstance(form.get("type"), str) else form.get("type", [])


def _resolve(schema, root):
    if "$ref" not in schema:
        return schema
    _, _, section, name = schema["$ref"].split("/")
    return _resolve(root["components"][section][name], root)
