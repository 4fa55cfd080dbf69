"""What a race leaves in its folder.

OUT/SET/CONTENDER/CASE.TRIAL/     every attempt's output, and result.json
OUT/SET/profiles/CASE.TRIAL.toml  the profile that the hunt saved
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from cases import Case


@dataclass
class Result:
    # Seconds to an answer for `hunt`, and to the first failure for every other contender. None is a miss.
    seconds: float | None
    summary: str


@dataclass(frozen=True)
class Trial:
    """One contender's turn at one case."""

    out: Path
    case: Case
    contender: str
    number: int

    @property
    def folder(self) -> Path:
        return self.out / self.case.set / self.contender / f"{self.case.id}.{self.number}"

    @property
    def profile(self) -> Path:
        return self.out / self.case.set / "profiles" / f"{self.case.id}.{self.number}.toml"

    def load(self) -> Result | None:
        file = self.folder / "result.json"
        return Result(**json.loads(file.read_text())) if file.exists() else None

    def save(self, result: Result) -> None:
        (self.folder / "result.json").write_text(json.dumps(asdict(result)))


def finished_trials(out: Path, case: Case, contender: str) -> list[tuple[Trial, Result]]:
    found: list[tuple[Trial, Result]] = []
    while result := (trial := Trial(out, case, contender, len(found) + 1)).load():
        found.append((trial, result))
    return found


def first_answer(out: Path, case: Case) -> Trial | None:
    return next((trial for trial, result in finished_trials(out, case, "hunt") if result.seconds is not None), None)
