"""The flow file's JSON Schema, for editors and other tools."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from surefoot_server.flows.kinds import KINDS
from surefoot_server.flows.schema.flow import Flow


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def flow_schema() -> dict[str, Any]:
    schema = Flow.model_json_schema(schema_generator=_WithoutTitles)
    schema["$defs"]["Step"]["oneOf"] = [{"required": [kind]} for kind in KINDS]
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema}
