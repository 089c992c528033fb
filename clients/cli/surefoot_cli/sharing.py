"""Whether a command may go through an orchestrator that it did not start.

Steps get that orchestrator's secrets, variables and working folder, and not the command's.
"""

from dataclasses import dataclass
from pathlib import Path

from surefoot_cli.errors import UsageError
from surefoot_cli.settings import Group, Settings, options_of
from surefoot_server import context
from surefoot_server.folder import Owner, is_followed
from surefoot_server.problems import refusal


@dataclass(frozen=True)
class Intent:
    """What a command does to runs. The default is to read them."""

    # With no server, steps run because of this command.
    advances: bool = False
    # It starts work, which its user expects to get the command's own secrets and variables.
    starts: bool = False
    # It starts a flow file whose steps may name files by relative paths.
    uses_folder: bool = False
    # The run that it joins, if that was started before.
    joins: str | None = None


def joining(run_id: str) -> Intent:
    return Intent(advances=True, joins=run_id)


READING = Intent()
STARTING = Intent(advances=True, starts=True)


def reasons_to_wait(settings: Settings, intent: Intent, owner: Owner) -> list[str]:
    """What differs from the command that owns the folder, if that keeps this one out."""
    if not (intent.advances or intent.starts) or not _can_be_waited_for(owner):
        return []
    if intent.joins and is_followed(settings.data, owner, intent.joins):
        return []  # The run moves there in any case.
    from surefoot_cli import hosting

    own, token = context.of_steps(hosting.solo_settings(settings)), _token(settings, owner)
    if not owner.context.is_keyed_by(token):
        return ["--token"]
    names = owner.context.differences(own, token)
    # A run that is only recorded takes the orchestrator's variables, and nothing else yet.
    return [name for name in names if intent.advances or name.startswith(context.VAR_PREFIX)]


def refuse_ignored(settings: Settings, intent: Intent, owner: Owner | None) -> None:
    """Refuses what the command was given and would lose. A remote server has no `owner` here."""
    if owner and _can_be_waited_for(owner) and not settings.server:
        return
    server = f"the server at {settings.server}"
    if not settings.server:
        server = f"the {'command' if owner and owner.solo else 'server'} that owns {settings.data}"
    for name, option in options_of(Group.EXECUTION).items():
        if name in settings.typed:
            raise UsageError(
                f"{option.flag} would have no effect, since {server} runs the steps",
                "Give it to `surefoot serve` instead.",
            )
    if intent.starts and (names := ignored_values(settings, owner)):
        raise refusal(
            "other_context",
            f"{', '.join(names)} would have no effect, since {server} runs the steps with its own",
            "Unset that here to use the server's, or name another folder with --data. "
            "For one run, --var NAME=TEXT overrides a variable.",
        )
    theirs = owner and not settings.server and owner.working_folder
    if intent.uses_folder and theirs and theirs != str(Path.cwd()):
        raise refusal(
            "other_context",
            f"relative paths would start at {theirs}, since {server} runs the steps there",
            f"Run the command there, or give --server {owner and owner.address} to accept that, "
            "or name another folder with --data.",
        )


def ignored_values(settings: Settings, owner: Owner | None) -> list[str]:
    """The command's secrets and variables that the server is not known to have too."""
    own = context.own_values()
    if owner is None:
        return sorted(own) + ["SUREFOOT_SECRETS"] * bool(settings.secrets)
    if not owner.context.is_keyed_by(token := _token(settings, owner)):
        return []  # The server will refuse the token, which is the true cause.
    names = [name for name in sorted(own) if not _has(owner, name, own[name], token)]
    if settings.secrets and str(settings.secrets.resolve()) != owner.secrets_folder:
        names.append("SUREFOOT_SECRETS")
    return names


def _has(owner: Owner, name: str, value: str, token: str) -> bool:
    if name in owner.context.digests or name.startswith(context.VAR_PREFIX):
        return owner.context.has(name, value, token)
    from surefoot_server.secrets import PREFIX, Secrets

    name = name.removeprefix(PREFIX)
    return Secrets({}, Path(owner.secrets_folder)).existing([name]) == {name: value}


def _can_be_waited_for(owner: Owner) -> bool:
    """A server stays, and a command whose script step started this one waits for it."""
    if not owner.solo:
        return False
    import psutil

    return all(parent.pid != owner.pid for parent in psutil.Process().parents())


def _token(settings: Settings, owner: Owner) -> str:
    return (owner.token or settings.token or "").strip()
