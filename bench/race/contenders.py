"""The contenders that only have to make a test fail once. Each runs a command over and over until told to stop."""

import itertools
import math
import os
import random
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from quota import under_quota
from repeats import repeating

CORES = len(os.sched_getaffinity(0))
REALISM_BOUND = 0.7
MOST_REPEATS = 1 << 20
SHAKER_SETTINGS = [(2, 2, 21), (1, 58, 33), (1, 61, 73), (1, 34, 37)]

Process = subprocess.Popen[bytes]


@dataclass
class Lane:
    """One contender on one case."""

    command: list[str]
    cwd: str
    env: dict[str, str]
    parallel_safe: bool
    seconds: float
    harnessctl: str
    folder: Path
    over: threading.Event = field(default_factory=threading.Event)

    @contextmanager
    def running(self, argv: list[str], end_with: int = signal.SIGKILL) -> Iterator[Process]:
        # A new process group, but this session and cgroup: a load elsewhere would not reach the test.
        with (self.folder / "contender.txt").open("ab") as log:
            process = subprocess.Popen(
                argv, cwd=self.cwd, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
            )
        try:
            yield process
        finally:
            signal_group(process, end_with)
            process.wait()

    def wait(self, process: Process, seconds: float = math.inf) -> bool:
        """Whether the process is still running, and wanted, after that long."""
        until = time.monotonic() + seconds
        while not self.over.is_set() and (left := until - time.monotonic()) > 0:
            with suppress(subprocess.TimeoutExpired):
                process.wait(min(left, 0.01))
                return False
        return not self.over.is_set()

    def attempt(self, prefix: tuple[str, ...] = ()) -> None:
        with self.running([*prefix, *self.command]) as process:
            self.wait(process)

    def stress_ng(self, *options: object) -> list[str]:
        return ["stress-ng", "--quiet", "--timeout", str(math.ceil(self.seconds) + 1), *map(str, options)]


def signal_group(process: Process, number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, number)


def rerun(lane: Lane, prefix: tuple[str, ...] = ()) -> None:
    while not lane.over.is_set():
        lane.attempt(prefix)


def parallel(lane: Lane) -> None:
    copies = [threading.Thread(target=rerun, args=(lane,)) for _ in range(CORES if lane.parallel_safe else 1)]
    for copy in copies:
        copy.start()
    for copy in copies:
        copy.join()


def stress_ng(lane: Lane) -> None:
    with lane.running(lane.stress_ng("--cpu", 4 * CORES)):
        rerun(lane)


def shaker(lane: Lane) -> None:
    for cpu, load, memory in itertools.cycle(SHAKER_SETTINGS):
        if lane.over.is_set():
            return
        options = ("--cpu", cpu, "--cpu-load", load, "--vm", 1, "--vm-bytes", f"{memory}%")
        with lane.running(lane.stress_ng(*options)):
            lane.attempt()


def quota(lane: Lane) -> None:
    with under_quota(10) as prefix:
        rerun(lane, tuple(prefix))


def sigstop(lane: Lane) -> None:
    """Each attempt draws a pause length from 5 to 700 ms, and pauses at random moments as the bound allows."""
    while not lane.over.is_set():
        length = 0.005 * (REALISM_BOUND / 0.005) ** random.random()
        least_gap = 2 * REALISM_BOUND / (REALISM_BOUND // length) - length
        with lane.running(lane.command) as process:
            gap = random.uniform(0, 2 * length)
            while lane.wait(process, gap):
                signal_group(process, signal.SIGSTOP)
                lane.over.wait(length)
                signal_group(process, signal.SIGCONT)
                gap = least_gap + random.uniform(0, length)


def repeats(lane: Lane) -> None:
    """Repeats the test inside its runner. The count doubles while attempts are short enough to end in time."""
    count = 4
    while not lane.over.is_set():
        started = time.monotonic()
        with lane.running(repeating(lane.command, count, Path(lane.cwd), lane.folder)) as process:
            lane.wait(process)
        if time.monotonic() - started < lane.seconds / 8:
            count = min(2 * count, MOST_REPEATS)


def ci_saturated(lane: Lane) -> None:
    argv = [lane.harnessctl, "run", "--profile", "ci-saturated", "--until-fail", "--budget", f"{lane.seconds}s"]
    with lane.running([*argv, "--", *lane.command], end_with=signal.SIGTERM) as process:
        lane.wait(process)


PEERS: dict[str, Callable[[Lane], None]] = {
    "rerun": rerun,
    "repeats": repeats,
    "parallel": parallel,
    "stress-ng": stress_ng,
    "shaker": shaker,
    "quota": quota,
    "sigstop": sigstop,
}
CONTENDERS = PEERS | {"ci-saturated": ci_saturated}
