#!/usr/bin/env python3
"""Does a learnt profile bring back the machine that it was learnt on?

usage: learn.py HARNESSCTL [--seconds N] [--threads N] [LOAD...]

For each load, a workload is recorded under it, a profile is learnt, and the workload runs again under that profile
on the idle machine. The load `cost` measures the recorder's CPU time instead. Needs stress-ng, make and cc; `quota`
needs systemd-run, or a writable cgroup v1 cpu controller. Run it with nothing else going.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from race.quota import under_quota

TOLERANCE = 0.2
TRIALS = 3
CORES = len(os.sched_getaffinity(0))
QUOTA_PERCENT = 40


class Felt(NamedTuple):
    """What the workload measured of itself."""

    rate: float
    p99_ms: float


def compute(seconds: float) -> float:
    """Returns the steps done in each second."""
    start, steps = time.monotonic(), 0
    while time.monotonic() - start < seconds:
        sum(range(2000))
        steps += 1
    return steps / (time.monotonic() - start)


def workload(seconds: float, threads: int) -> None:
    """Computes in `threads` processes while a timer ticks in another, as in a test runner."""
    with multiprocessing.Pool(threads) as pool:
        rates = pool.map_async(compute, [seconds] * threads, chunksize=1)
        gaps, start = [], time.monotonic()
        while (before := time.monotonic()) - start < seconds:
            nap = random.uniform(0.001, 0.003)
            time.sleep(nap)
            gaps.append(time.monotonic() - before - nap)
        print(json.dumps(Felt(sum(rates.get()) / threads, sorted(gaps)[len(gaps) * 99 // 100] * 1e3)))


@contextlib.contextmanager
def beside(command: list[str], folder: Path) -> Iterator[list[str]]:
    """Runs a load in a session of its own, as another runner's job is."""
    load = subprocess.Popen(["timeout", "300", *command], cwd=folder, start_new_session=True)
    try:
        time.sleep(0.3)
        yield []
        if load.poll() is not None:
            sys.exit(f"{command[0]} ended before the workload did")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(load.pid, signal.SIGKILL)
        load.wait()


def stress(folder: Path) -> contextlib.AbstractContextManager[list[str]]:
    return beside(["stress-ng", "--quiet", "--cpu", str(2 * CORES), "--timeout", "300"], folder)


def compile_c(folder: Path) -> contextlib.AbstractContextManager[list[str]]:
    body = "int f{0}(int *v, int n) {{ int s = {0}; while (n--) s += v[n] * (s ^ {0}) / (n | 1); return s; }}\n"
    (folder / "unit.c").write_text("".join(body.format(number) for number in range(150)))
    rules = "export TMPDIR=.\nall: $(addsuffix .o,$(shell seq 5000))\n%.o:\n\tcc -O2 -c unit.c -o $@\n"
    (folder / "Makefile").write_text(rules)
    return beside(["make", "--silent", f"--jobs={2 * CORES}"], folder)


LOADS: dict[str, Callable[[Path], contextlib.AbstractContextManager[list[str]]]] = {
    "stress-ng": stress,
    "compile": compile_c,
    "quota": lambda _: under_quota(QUOTA_PERCENT),
}


def output(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def trial(name: str, harnessctl: str, work: list[str], folder: Path) -> list[tuple[float, float]]:
    """The slowdown and the gap, each in the original and in the replay."""
    recording, profile = folder / "recording.jsonl", folder / "learnt.toml"
    recording.unlink(missing_ok=True)
    idle = Felt(*json.loads(output([*work[1:-2], "2", work[-1]])))
    with LOADS[name](folder) as prefix:
        original = Felt(*json.loads(output([*prefix, harnessctl, "runner", "exec", f"--record={recording}", *work])))
    profile.write_text(output([harnessctl, "profiles", "learn", str(recording)]))
    replay = Felt(*json.loads(output([harnessctl, "run", f"--profile={profile}", *work])))
    if os.environ.get("VERBOSE"):
        print(recording.read_text(), profile.read_text(), sep="")
    return [(idle.rate / original.rate, idle.rate / replay.rate), (original.p99_ms, replay.p99_ms)]


def compare(name: str, harnessctl: str, work: list[str], folder: Path) -> bool:
    trials = [trial(name, harnessctl, work, folder) for _ in range(TRIALS)]
    errors = []
    for measure, pairs in zip(("slowdown", "p99 gap, ms"), zip(*trials, strict=True), strict=True):
        errors.append(statistics.median(here / there - 1 for there, here in pairs))
        each = ", ".join(f"{there:.2f} to {here:.2f} ({here / there - 1:+.0%})" for there, here in pairs)
        print(f"{name:10} {measure:12} median {errors[-1]:+4.0%}: {each}", flush=True)
    return all(abs(error) <= TOLERANCE for error in errors)


def recorder_seconds(root: int) -> float:
    """The CPU time so far of the recorder among the children of `root`."""
    children = (path.read_text().split() for path in Path(f"/proc/{root}/task").glob("*/children"))
    processes = (Path("/proc", pid) for pids in children for pid in pids)
    recorder = next(process for process in processes if b"__record" in (process / "cmdline").read_bytes())
    return sum(int(path.read_text().split()[0]) for path in recorder.glob("task/*/schedstat")) / 1e9


def cost(harnessctl: str, seconds: float, folder: Path) -> bool:
    """On an idle machine, where each wake-up is dearest, around a job of 50 processes."""
    script = f"for i in $(seq 50); do sleep {seconds + 1} & done; echo; wait"
    command = [harnessctl, "runner", "exec", f"--record={folder}/cost.jsonl", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
        assert job.stdout
        job.stdout.readline()
        before = recorder_seconds(job.pid)
        time.sleep(seconds)
        share = (recorder_seconds(job.pid) - before) / seconds
    print(f"recording costs {share:.2%} of a core")
    return share < 0.01


def main() -> int:
    if sys.argv[1:2] == ["--workload"]:
        workload(float(sys.argv[2]), int(sys.argv[3]))
        return 0
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("harnessctl")
    parser.add_argument("--seconds", type=float, default=6)
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("loads", nargs="*", default=[*LOADS, "cost"])
    args = parser.parse_intermixed_args()
    if unknown := set(args.loads) - {*LOADS, "cost"}:
        parser.error(f"no load is named {unknown.pop()}; choose among {', '.join(LOADS)} and cost")
    work = ["--", sys.executable, __file__, "--workload", str(args.seconds), str(args.threads)]
    met = []
    for name in args.loads:
        with tempfile.TemporaryDirectory() as temporary:
            os.environ["XDG_STATE_HOME"], folder = temporary, Path(temporary)
            is_cost = name == "cost"
            met.append(
                cost(args.harnessctl, args.seconds, folder) if is_cost else compare(name, args.harnessctl, work, folder)
            )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
