"""Secrets: where they come from, masking them in what is shown, and sealing what is stored."""

from surefoot_server.secrets.links import Links, Question
from surefoot_server.secrets.masking import MASK, Masker
from surefoot_server.secrets.sealing import MissingKey, Sealer
from surefoot_server.secrets.source import PREFIX, MissingSecret, RunSecrets, Secrets

__all__ = [
    "MASK",
    "PREFIX",
    "Links",
    "Masker",
    "MissingKey",
    "MissingSecret",
    "Question",
    "RunSecrets",
    "Sealer",
    "Secrets",
]
