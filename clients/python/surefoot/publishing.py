"""Reads a flow file and its script files for publishing, without parsing YAML."""

import codecs
import json
import re
from pathlib import Path

from surefoot.errors import InvalidRequest, SurefootError
from surefoot.records import Problem
from surefoot.v1.orchestrator_pb2 import PublishFlowRequest

MAX_FILE_BYTES = 4 * 2**20


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise _refusal(path, f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise _refusal(path, f"{path} is larger than the limit of 4 MiB")
    return content


def add_missing_files(request: PublishFlowRequest, folder: Path, refusal: SurefootError) -> bool:
    """Adds the script files that the server asks for, and says whether there were any."""
    source = request.source_bytes
    is_utf16 = source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = source.decode("utf-16" if is_utf16 else "utf-8", errors="replace")
    asked = {problem.missing_file for problem in refusal.problems if problem.missing_file}
    # The flow says which files leave this machine. The server's word alone is not enough.
    names = [name for name in asked if name not in request.files and _names_file(text, name)]
    for name in names:
        request.files[name] = read_file(folder / name)
    return bool(names)


def _names_file(text: str, name: str) -> bool:
    spellings = "|".join(re.escape(spelling) for spelling in (name, json.dumps(name)[1:-1]))
    pattern = rf"""\bfile["']?\s*:\s*(["']?)(?:{spellings})\1(?![^\s,}}])"""
    return re.search(pattern, text) is not None


def _refusal(path: Path, message: str) -> InvalidRequest:
    return InvalidRequest(Problem(code="invalid_flow", message=message, file=str(path)))
