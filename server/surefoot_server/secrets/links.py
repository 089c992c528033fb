"""Links to the console. One to an approval is signed, and lets its holder answer that alone."""

from dataclasses import dataclass
from typing import NamedTuple

from surefoot_server.secrets.sealing import Sealer


class Question(NamedTuple):
    """One asking of one approval step."""

    root: str
    position: int
    # Of the step's record. A resume asks again, and an earlier link does not answer that.
    resumes: int


@dataclass(slots=True)
class Links:
    public_url: str
    sealer: Sealer

    def to_run(self, run_id: str) -> str:
        return f"{self.public_url.rstrip('/')}/runs/{run_id}"

    def to_approval(self, token: str) -> str:
        return f"{self.public_url.rstrip('/')}/approve/{token}"

    def sign(self, question: Question) -> str:
        """The same each time, so that an attempt which is sent again is the same."""
        named = "-".join(map(str, question))
        return f"{named}-{self.sealer.sign(f'approval {named}')}"

    def verify(self, token: str) -> Question | None:
        named, _, signature = token.rpartition("-")
        if not self.sealer.verify(f"approval {named}", signature):
            return None
        root, position, resumes = named.split("-")
        return Question(root, int(position), int(resumes))
