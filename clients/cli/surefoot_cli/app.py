"""The root of the command line, and the decorator that adds a command to it."""

import copy
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from functools import partial, wraps
from importlib import import_module
from typing import Any, TypeAlias

import click

from surefoot.options import CONTEXT_SETTINGS, Setting, was_typed
from surefoot_cli.errors import UsageError
from surefoot_cli.settings import CLIENT, Group, Settings, options_of

# The exit status, where None is 0.
Status: TypeAlias = int | None
Handler: TypeAlias = Callable[..., Status | Coroutine[Any, Any, Status]]

# Commands that are defined with the executors, which are slow to import: module and summary.
_EXTERNAL = {
    "executor": ("surefoot_executors.__main__", "Run an executor on its own."),
    "conformance": ("surefoot_executors.conformance", "Check an executor against the contract."),
}

_EPILOG = """\b
Options can be set as SUREFOOT_DATA, SUREFOOT_SERVER, SUREFOOT_TOKEN and so on.
Exit status: 0 success or skipped, 1 failed or cancelled, 2 refused,
3 completed with errors, 4 the run needs a person, 5 --wait-timeout ran out."""


@dataclass(frozen=True)
class Invocation:
    """A parsed command. It is run outside Click, which has other statuses for signals and pipes."""

    settings: Settings
    run: Callable[[], Status | Coroutine[Any, Any, Status]]


class _Root(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, found, rest = super().resolve_command(ctx, args)
        if name in _EXTERNAL:
            if not ctx.resilient_parsing and any(was_typed(ctx, each) for each in ctx.params):
                raise UsageError(f"the options of `{name}` go after it")
            found = getattr(import_module(_EXTERNAL[name][0]), name)
        return name, found, rest


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        for title, is_setting in (("Options", False), ("Settings (SUREFOOT_* variables)", True)):
            params = (each for each in options if isinstance(each, Setting) == is_setting)
            with formatter.section(title):
                formatter.write_dl([row for p in params if (row := p.get_help_record(ctx))])


def _typed_only(option: Setting) -> Setting:
    """Before the command a setting counts only if typed. The command reads its own variables."""
    option = copy.copy(option)
    option.envvar = None
    return option


@click.group(
    cls=_Root,
    params=list(map(_typed_only, options_of(CLIENT).values())),
    epilog=_EPILOG,
    no_args_is_help=False,
    context_settings=CONTEXT_SETTINGS,
)
@click.version_option(package_name="surefoot", message="surefoot %(version)s")
def surefoot(**_: object) -> None:
    """A workflow orchestrator for work that can fail."""


for _name, (_, _summary) in _EXTERNAL.items():
    surefoot.add_command(click.Command(_name, help=_summary))


def command(
    takes: Group,
    parent: click.Group = surefoot,
    name: str | None = None,
    flags: Mapping[str, str] = {},
) -> Callable[[Handler], click.Command]:
    """Adds a command, whose function gets the `Settings` and then its own Click parameters.

    The function may be async. Its docstring is the help, and what it returns is the exit status.
    `flags` gives a setting another flag, where the command has a use of its own for the usual one.
    """
    options = options_of(takes)
    for field, flag in flags.items():
        options[field] = copy.copy(options[field])
        options[field].opts = [flag]

    def decorate(handler: Handler) -> click.Command:
        @wraps(handler)
        def parse(**values: Any) -> Invocation:
            settings = _settings({name: values.pop(name) for name in options})
            return Invocation(settings, partial(handler, settings, **values))

        made = click.command(name or handler.__name__, _Command, params=list(options.values()))(
            parse
        )
        parent.add_command(made)
        return made

    return decorate


def _settings(values: dict[str, Any]) -> Settings:
    context = click.get_current_context()
    root = context.find_root()
    before = {name: value for name, value in root.params.items() if was_typed(root, name)}
    after = {name: value for name, value in values.items() if was_typed(context, name)}
    typed = before | after
    if "data" in typed:
        values["server"] = None  # What was typed wins over SUREFOOT_SERVER.
    return Settings(**values | typed, typed=frozenset(typed))
