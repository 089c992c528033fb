"""Gives every call the settings that the first one had.

An installed module is imported only once, so what its import changes counts as part of the
starting state. All other changes are the script's, and are undone.
"""

from __future__ import annotations

import _thread
import importlib._bootstrap
import sys
from contextvars import Context, copy_context

from surefoot_executors.script.child.settings import BY_MODULE, STAGES, Setting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ABSENT = object()


class StartingState:
    def __init__(self) -> None:
        self._saved: list[dict[Setting, Any]] = [{} for _ in STAGES]
        self._context_variables: dict[Any, Any] = {}
        self._not_loaded = dict(BY_MODULE)
        self._importing_threads: set[int] = set()

    def save(self) -> None:
        self._save_newly_loaded()
        # Python has no public hook that spans an import. It calls this for each new module.
        bootstrap: Any = importlib._bootstrap
        find_and_load = bootstrap._find_and_load

        def watched(*arguments: Any, **named: Any) -> Any:
            thread = _thread.get_ident()
            if thread in self._importing_threads:
                return find_and_load(*arguments, **named)
            before = {setting: setting.read() for saved in self._saved for setting in list(saved)}
            variables = dict(copy_context())
            self._importing_threads.add(thread)
            try:
                return find_and_load(*arguments, **named)
            finally:
                if thread in self._importing_threads:
                    self._importing_threads.remove(thread)
                    self._keep_changes(before, variables)

        # Warnings and tracebacks pass over the frames of the import system by their file's name.
        watched.__code__ = watched.__code__.replace(co_filename=find_and_load.__code__.co_filename)
        bootstrap._find_and_load = watched

    def disown_import(self) -> None:
        """The import under way is of an included file, so what it changes is the script's doing."""
        self._importing_threads.discard(_thread.get_ident())

    def new_context(self) -> Context:
        context = Context()
        for variable, value in self._context_variables.items():
            context.run(variable.set, value)
        return context

    def restore(self, stage: int) -> None:
        for setting, saved in self._saved[stage].items():
            if setting.read() != saved:
                setting.write(saved)

    def _keep_changes(self, before: dict[Setting, Any], variables: dict[Any, Any]) -> None:
        for setting, value in before.items():
            saved = self._saved[setting.stage]
            saved[setting] = _merged(saved[setting], value, setting.read())
        self._save_newly_loaded()
        for variable, value in copy_context().items():
            if variables.get(variable, _ABSENT) is not value:
                self._context_variables[variable] = value

    def _save_newly_loaded(self) -> None:
        for name in list(self._not_loaded):
            module = sys.modules.get(name)
            # Another thread may be halfway through its import.
            is_ready = module and not getattr(module.__spec__, "_initializing", False)
            if is_ready and (settings_of := self._not_loaded.pop(name, None)):
                for setting in settings_of(module):
                    self._saved[setting.stage][setting] = setting.read()


def _merged(saved: Any, before: Any, after: Any) -> Any:
    """`saved`, with the changes that led from `before` to `after`."""
    if before is after or before == after:
        return saved
    if type(before) is type(after) is dict:
        saved = saved if isinstance(saved, dict) else {}
        members = {
            key: _merged(*(each.get(key, _ABSENT) for each in (saved, before, after)))
            for key in saved | after
        }
        return {key: value for key, value in members.items() if value is not _ABSENT}
    if type(before) is type(after) is list:
        saved = saved if isinstance(saved, list) else []
        return [item for item in after if item in saved or item not in before]
    return after
