"""The JSON Schema of test files, for editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from surefoot_server.flows import flow_schema
from surefoot_server.testing import schema


def tests_schema() -> dict[str, Any]:
    """A file's parts are read one at a time, so their models are joined up here."""
    parts = schema.File, schema.Case, schema.Answer, schema.Error, schema.Event, schema.Expect
    _, joined = models_json_schema(
        [(part, "validation") for part in (*parts, schema.Explore)],
        ref_template="#/$defs/Test{model}",
    )
    own = {f"Test{name}": part for name, part in joined["$defs"].items()}
    flow = {key: value for key, value in flow_schema().items() if key != "$schema"}
    definitions = flow.pop("$defs") | own | {"Flow": flow}

    def one(name: str) -> dict[str, Any]:
        return {"$ref": f"#/$defs/{name}"}

    def many(item: dict[str, Any]) -> dict[str, Any]:
        return {"type": "array", "items": item}

    source, answer = {"anyOf": [{"type": "string"}, one("Flow")]}, one("TestAnswer")
    shapes = {
        "flow": source,
        "subflows": many(source),
        "mocks": {"additionalProperties": {"anyOf": [answer, many(answer)]}},
        "cases": many(one("TestCase")),
        "events": many(one("TestEvent")),
        "expect": one("TestExpect"),
        "explore": {"anyOf": [{"type": "boolean"}, one("TestExplore")]},
    }
    for part in ("TestFile", "TestCase"):
        for name, field in own[part]["properties"].items():
            field.update(shapes.get(name, {}))
    own["TestAnswer"]["properties"]["error"].update(one("TestError"))
    top = definitions.pop("TestFile")
    return {"$schema": GenerateJsonSchema.schema_dialect, **top, "$defs": definitions}
