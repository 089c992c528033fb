"""Follows docs/tutorial.md as a reader would."""

import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_does_what_it_says(shell):
    said = []
    for prose, language, block in re.findall(
        r"(.*?)```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.S
    ):
        if language == "yaml":
            (shell.folder / re.findall(r"`(\S+\.yaml)`", prose)[-1]).write_text(block)
            continue
        for line in block.splitlines():
            _, *arguments = shlex.split(line, comments=True)
            said.append(shell.run(*arguments, status=int(line.endswith("exit status 1"))))
    with closing(sqlite3.connect(shell.folder / "shop.db")) as shop:
        assert shop.execute("select item from reserved").fetchall() == [("book",), ("lamp",)]
    printed = "".join(it.stdout for it in said)
    assert "`effects.reserve === effects.ship` is false" in printed
    assert "reserve: Undone" in printed
