"""What the runner says of a call that has ended."""

from __future__ import annotations

import json
import os

from surefoot_executors.kit import values
from surefoot_executors.script.child.outputs import simplify

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeAlias

    from surefoot_executors.script.child.inputs import Inputs

    Main: TypeAlias = Callable[..., object]

_MAX_ERROR_CHARS = 20_000
# Plain Python shows no frames of the import system, and has none of this package.
_HIDDEN_FRAMES = ("<frozen importlib.", __file__.rpartition(os.sep)[0])


def output(value: object, inputs: Inputs) -> str:
    try:
        return f"output {values.to_json(simplify(value, inputs))}"
    except values.UnusableOutput as error:
        code, message = error.code, error.message
    except MemoryError:
        code, message = "result_too_large", "the output does not fit in the script's memory"
    except Exception as error:  # `main` has returned, so this must not look like its failure.
        code, message = "invalid_output", f"reading the output raised {type(error).__name__}"
    return unusable(code, message)


def unusable(code: str, message: str) -> str:
    return f"unusable {json.dumps({'code': code, 'message': message})}"


def failure(code: str, message: str, effect: str, **details: Any) -> str:
    fields = {"code": code, "message": message, "effect": effect, "details": details}
    return f"failure {json.dumps(fields)}"


def misfit(error: BaseException, main: Main, arguments: dict[str, object]) -> str | None:
    """Explains a call that failed because the arguments do not fit `main`."""
    if not isinstance(error, TypeError):
        return None
    import inspect

    try:
        parameters = inspect.signature(main).parameters.values()
    except (ValueError, NameError):  # From 3.14 on, it evaluates the annotations.
        return None
    # A frame below ours is a decorator's, which may have done something.
    effect = "possible" if error.__traceback__ and error.__traceback__.tb_next else "none"
    named = {p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    missing = [n for n, p in named.items() if p.default is p.empty and n not in arguments]
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    unexpected = [name for name in arguments if name not in named and not takes_any]
    if not any(f"'{name}'" in str(error) for name in missing + unexpected):
        return None
    if missing:
        message = f"main needs the input '{missing[0]}', which `with` does not give"
        return failure("missing_input", message, effect, input=missing[0])
    message = f"`with` gives '{unexpected[0]}', but main takes {', '.join(named) or 'nothing'}"
    return failure("invalid_input", message, effect, input=unexpected[0])


def exception(error: BaseException, folder: str) -> str:
    """Paths in `folder` are shown as the flow writes them."""
    import traceback

    frames = error.__traceback__
    while frames and not frames.tb_frame.f_code.co_filename.startswith(folder):
        frames = frames.tb_next
    report = traceback.TracebackException(type(error), error, frames)
    report.stack[:] = [it for it in report.stack if not it.filename.startswith(_HIDDEN_FRAMES)]
    name = type(error).__name__
    message = f"{name}: {report}".replace(f"{folder}/", "").removesuffix(": ")[:_MAX_ERROR_CHARS]
    if isinstance(error, ModuleNotFoundError):
        message += (
            ". Declare packages in a PEP 723 block (`# /// script`), "
            "and list your own files under `include`"
        )
    text = "".join(report.format()).replace(f"{folder}/", "").rstrip()
    if len(text) > 2 * _MAX_ERROR_CHARS:
        text = f"{text[:_MAX_ERROR_CHARS]}\n[cut]\n{text[-_MAX_ERROR_CHARS:]}"
    return failure("script_failed", message, "possible", type=name, traceback=text)
