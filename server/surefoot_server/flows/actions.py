"""The configs of http, sql, email, scrape and plugin steps, and what each declares."""

import re
from collections.abc import Callable, Mapping

from surefoot_server.expressions import Constant, ObjectOf, Value
from surefoot_server.expressions.values import Escape
from surefoot_server.flows import action_shapes as shapes
from surefoot_server.flows.kinds import BUILT_IN_ACTIONS
from surefoot_server.flows.model import Action, Declarations
from surefoot_server.flows.parts import Fields, Part
from surefoot_server.flows.shape_types import is_expression
from surefoot_server.flows.sight import Sight
from surefoot_server.flows.wording import listed

_READS = Declarations(idempotent=True, safe_to_retry=True, risk="none")
_METHODS = {
    **dict.fromkeys(("GET", "HEAD", "OPTIONS"), _READS),
    "PUT": Declarations(idempotent=True, safe_to_retry=True, risk="medium"),
    "DELETE": Declarations(idempotent=True, safe_to_retry=True, risk="high"),
}
_WRITES = Declarations(idempotent=False, safe_to_retry=False, risk="medium")
_SENDS = Declarations(idempotent=False, safe_to_retry=False, risk="high")

_ESCAPES: dict[str, Escape] = {"url": "url", "html": "html"}
# Quoted text, comments and casts are matched only so that a colon inside them is passed over.
_SQL_PARAMETER = re.compile(r"""'[^']*'?|"[^"]*"?|--[^\n]*|/\*.*?(?:\*/|$)|::|:(\w+)""", re.DOTALL)


def _http(part: Part, sight: Sight) -> Action:
    fields = part.fields(shapes.Http)
    part.one_of("json", "form", "body", needed=False)
    body = fields.get("body")
    if body and isinstance(body.data, dict) and list(body.data) != ["base64"]:
        body.expected("text or `{base64: …}`", "To send JSON, use `json`.")
    method = fields["method"].data.upper() if "method" in fields else "GET"
    needed = frozenset(fields) - {"query", "headers", "accept_status"}
    return Action("http", _config(fields, sight), _METHODS.get(method, _WRITES), needed)


def _sql(part: Part, sight: Sight) -> Action:
    fields = part.fields(shapes.Sql)
    part.one_of("query", "execute")
    if part.has("each") and part.has("query"):
        part["each"].refuse("`each` goes with `execute`, not `query`", "Use a loop for queries.")
    statements = {key: fields.pop(key) for key in ("query", "execute") if key in fields}
    parameters: set[str] = set()
    for written in statements.values():
        for statement in [written.data] if isinstance(written.data, str) else written.data:
            parameters.update(filter(None, _SQL_PARAMETER.findall(statement)))
            if is_expression(statement):
                written.refuse(
                    "a SQL statement cannot hold `${{ }}`, since a value could change its meaning",
                    "Write `:name` in the statement, and give `name` under `with`.",
                )
    constants = {key: Constant(written.data) for key, written in statements.items()}
    config = _object({key: sight.value(value) for key, value in fields.items()} | constants)
    defaults = _READS if part.has("query") else _WRITES
    bound_from_with = frozenset(() if "each" in fields else parameters)
    return Action("sql", config, defaults, frozenset(fields), bound_from_with)


def _email(part: Part, sight: Sight) -> Action:
    fields = part.fields(shapes.Email)
    if fields and not any(part.has(key) and part.data[key] for key in ("to", "cc", "bcc")):
        part.refuse("`email` needs a recipient", "Add `to`, `cc` or `bcc`.")
    attachments = fields.get("attachments")
    if attachments and not is_expression(attachments.data):
        hint = "Each item has `filename`, and `text` or `base64`."
        for attachment in attachments.items("a list", hint):
            if not is_expression(attachment.data):
                attachment.fields(shapes.Attachment)
                attachment.one_of("text", "base64")
    needed = frozenset(fields) - {"cc", "bcc", "reply_to", "attachments"}
    escapes = _ESCAPES
    if "html" in fields and fields["html"].has("raw"):
        fields["html"], escapes = fields["html"]["raw"], {}
    return Action("email", _config(fields, sight, escapes), _SENDS, needed)


def _scrape(part: Part, sight: Sight) -> Action:
    fields = part.fields(shapes.Scrape)
    part.one_of("fields", "prompt")
    if part.has("fields") != part.has("prompt"):
        by_selector = part.has("fields")
        way = "fields" if by_selector else "prompt"
        for key in ("schema", "model", "max_chars") if by_selector else ("each", "allow_empty"):
            if part.has(key):
                part[key].refuse(f"`{key}` does not go with `{way}`", "Remove it.")
        if missing := [key for key in ("schema", "model") if not by_selector and not part.has(key)]:
            part.refuse(
                f"`prompt` needs {listed(missing, 'and')}",
                "`schema` describes the answer, and `model` has `url` and `name`.",
            )
    if "model" in fields and not is_expression(fields["model"].data):
        fields["model"].fields(shapes.LanguageModel)
    needed = frozenset(fields) - {"headers", "allow_empty", "max_chars"}
    return Action("scrape", _config(fields, sight), _READS, needed)


def _plugin(part: Part, sight: Sight) -> Action:
    fields = part.fields(shapes.Plugin)
    kind = fields["kind"].data if "kind" in fields else "plugin"
    if kind in BUILT_IN_ACTIONS:
        fields["kind"].refuse(
            f"`{kind}` is built in, not a plugin", f"Write the step as `{kind}:`."
        )
    return Action(kind, sight.value(fields["config"]) if "config" in fields else Constant({}), None)


def _config(fields: Fields, sight: Sight, escapes: Mapping[str, Escape] = _ESCAPES) -> Value:
    return _object({key: sight.value(part, escapes.get(key)) for key, part in fields.items()})


def _object(values: Mapping[str, Value]) -> Value:
    constants = {key: it.value for key, it in values.items() if isinstance(it, Constant)}
    if len(constants) == len(values):
        return Constant(constants)
    return ObjectOf(values, reads=frozenset(path for it in values.values() for path in it.reads))


READERS: dict[str, Callable[[Part, Sight], Action]] = {
    "http": _http,
    "sql": _sql,
    "email": _email,
    "scrape": _scrape,
    "plugin": _plugin,
}
