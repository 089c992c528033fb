"""A run's inputs, from `--inputs` and `--input`."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from surefoot_server import data
from surefoot_server.flows import read_document
from surefoot_server.flows.inputs import input_from_text
from surefoot_server.problems import Problem, Refused


def gather(
    files: Iterable[Path], typed: Iterable[tuple[str, str]], types: Mapping[str, str | None]
) -> dict[str, data.Json]:
    """`types` has the declared type of each input. A typed value overrides a file's."""
    inputs: dict[str, data.Json] = {}
    for file in dict.fromkeys(files):
        inputs |= _read_file(file)
    problems: list[Problem] = []
    for name, text in typed:
        try:
            inputs[name] = input_from_text(types.get(name), text)
        except Refused as refused:
            problems += (
                replace(problem, message=f"the input `{name}`: {problem.message}")
                for problem in refused.problems
            )
    if problems:
        raise Refused(*problems)
    return inputs


def _read_file(path: Path) -> dict[str, data.Json]:
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            content = file.read(data.MAX_BYTES + 1)
    except OSError as error:
        message = f"cannot read the inputs file: {error.strerror}"
        raise Refused(Problem("invalid_input", message, file=str(path))) from None
    inputs = read_document(content, str(path), code="invalid_input", max_bytes=data.MAX_BYTES).data
    if not isinstance(inputs, dict):
        message = "an inputs file must map each input's name to its value"
        raise Refused(Problem("invalid_input", message, "Such as `days: 45`.", str(path)))
    return inputs
