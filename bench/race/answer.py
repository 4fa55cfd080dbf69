"""An answer: `hunt --first --save` ends with status 1, and its profile then fails at least 4 of 5 fresh runs."""

import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from cases import Case

REPLAYS = 5
MUST_FAIL = 4
REPORT = "hunt.json"
# What `run` returns when the command passed, a delay was not delivered, or the command could not be started.
NOT_A_FAILURE = {0, 3, 125, 126, 127}
# How long harnessctl may outlast its budget before it is stopped, so that one fault cannot hang a whole race.
GRACE_SECONDS = 30


@dataclass
class Ended:
    status: int
    seconds: float


@dataclass
class Hunted:
    status: int
    seconds: float
    replays: int = 0
    failed_replays: int = 0

    @property
    def answered(self) -> bool:
        return self.failed_replays >= MUST_FAIL

    def __str__(self) -> str:
        replays = f", {self.failed_replays} of {self.replays} replays failed" if self.replays else ""
        return f"{'answered' if self.answered else 'NO ANSWER'}, status {self.status} in {self.seconds:.1f} s{replays}"


def run_harnessctl(argv: list[str | Path], case: Case, out: Path, log: Path, seconds: float) -> Ended:
    """Runs `ARGV -- COMMAND` in the case's folder, and adds its output to the log."""
    log.parent.mkdir(parents=True, exist_ok=True)
    started = time.monotonic()
    with (
        log.open("ab") as file,
        subprocess.Popen(
            [*argv, "--", *case.command],
            cwd=case.cwd,
            env=case.environment(out),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
        ) as process,
    ):
        for stop, patience in ((process.terminate, seconds + GRACE_SECONDS), (process.kill, GRACE_SECONDS)):
            try:
                process.wait(patience)
            except subprocess.TimeoutExpired:
                stop()
    return Ended(process.returncode, time.monotonic() - started)


def hunt(harnessctl: Path, case: Case, out: Path, folder: Path, profile: Path, seconds: float) -> Hunted:
    shutil.rmtree(folder, ignore_errors=True)
    profile.parent.mkdir(parents=True, exist_ok=True)
    profile.unlink(missing_ok=True)
    argv: list[str | Path] = [harnessctl, "hunt", "--first", "--save", profile, "--budget", f"{seconds:g}s"]
    ended = run_harnessctl([*argv, "--json", folder / REPORT], case, out, folder / "hunt.txt", seconds)
    return Hunted(ended.status, ended.seconds)


def answer(harnessctl: Path, case: Case, out: Path, folder: Path, profile: Path, seconds: float) -> Hunted:
    """Hunts, then replays until the outcome is settled. A replay that outlasts the hunt's budget has hung."""
    hunted = hunt(harnessctl, case, out, folder, profile, seconds)
    if hunted.status == 1 and profile.exists():
        argv: list[str | Path] = [harnessctl, "run", "--profile", profile, "--timeout", f"{seconds:g}s"]
        while not hunted.answered and hunted.replays - hunted.failed_replays <= REPLAYS - MUST_FAIL:
            ended = run_harnessctl(argv, case, out, folder / "replays.txt", seconds)
            hunted.replays += 1
            stopped = ended.seconds >= seconds + GRACE_SECONDS or ended.status < 0
            hunted.failed_replays += ended.status not in NOT_A_FAILURE and not stopped
    return hunted
