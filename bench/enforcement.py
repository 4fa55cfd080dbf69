#!/usr/bin/env python3
"""How exactly limits are enforced, and what a run with a private daemon costs.

Run it alone, from a directory on a disk: bench/enforcement.py [--bin DIR] [PART...]
The start-up part times BenchExec's runexec and systemd-run too, where they work.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

MIB = 1 << 20

# The workloads time themselves, so that no figure rests on what harness reports.
SPIN = """
import time
def spin(seconds):
    wall, cpu = time.monotonic(), time.process_time()
    while time.monotonic() < wall + seconds: pass
    return (time.process_time() - cpu) / (time.monotonic() - wall)
spin(0.2)
print(spin(4))
"""
TRANSFER = """
import mmap, os, sys, time
call, size = getattr(os, sys.argv[1]), int(sys.argv[2])
file, block = os.open("data", os.O_RDWR | os.O_DIRECT), mmap.mmap(-1, size)
start, count = time.monotonic(), 0
while time.monotonic() < start + 3:
    call(file, [block], count * size % (16 << 20))
    count += 1
print(count / (time.monotonic() - start))
"""
COUNT = "import time; start = time.monotonic(); sum(range(20_000_000)); print(time.monotonic() - start)"


def output(*argv: str) -> str:
    return subprocess.run(argv, check=True, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout


def idle(*sets: str) -> list[str]:
    return ["harnessctl", "run", "--profile", "idle", *(f"--set={each}" for each in sets), "--"]


def compare(what: str, asked: float, got: float, target: str) -> None:
    print(f"{what:28} got {got:9.3f}  {got / asked - 1:+.1%}  (target: within {target})")


def quota() -> None:
    for cpus in (0.1, 0.25, 0.5, 0.8):
        got = float(output(*idle(f"cpu.quota={cpus}"), sys.executable, "-S", "-c", SPIN))
        compare(f"cpu.quota = {cpus}", cpus, got, "3%")


def io() -> None:
    with Path("data").open("wb") as data:
        data.write(os.urandom(16 * MIB))
        os.fsync(data.fileno())
    for key, call in (("write", "pwritev"), ("read", "preadv")):
        transfer = [sys.executable, "-S", "-c", TRANSFER, call]
        for mib in (2, 40):
            blocks = float(output(*idle(f"io.{key}={mib} MiB/s"), *transfer, str(MIB // 8)))
            compare(f"io.{key} = {mib} MiB/s", mib, blocks / 8, "10%")
        compare(f"io.{key}_iops = 300", 300, float(output(*idle(f"io.{key}_iops=300"), *transfer, "4096")), "10%")


def stalls() -> None:
    for ms in (5, 50, 200):
        sets = (f"stalls.shortest={ms}ms", f"stalls.longest={ms}ms", "stalls.every=100ms")
        output(*idle(*sets)[:-1], "--json", "report.json", "--", "sleep", "3")
        lengths = [delay["length_ms"] for delay in json.loads(Path("report.json").read_text())["attempts"][0]["delays"]]
        print(f"stalls of {ms} ms: the burner saw {spread(lengths)}")


def spread(ms: list[float]) -> str:
    return f"median {statistics.median(ms):.1f} ms, {min(ms):.1f} to {max(ms):.1f}, n = {len(ms)}"


def start() -> None:
    peers = {
        "harnessctl run": [*idle(), "true"],
        "runexec": ["runexec", "--no-container", "--output", "/dev/null", "--", "true"],
        "systemd-run --scope": ["systemd-run", "--quiet", "--scope", *(["--user"] if os.getuid() else []), "true"],
    }
    times: dict[str, list[float]] = {}
    for name, argv in peers.items():
        if shutil.which(argv[0]) and subprocess.run(argv, capture_output=True, check=False).returncode == 0:
            times[name] = []
        else:
            print(f"{name:28} does not work here")
    for _ in range(25):
        for name, taken in times.items():
            # Soon after one move between cgroups, the kernel makes the next one cheaper.
            time.sleep(0.15)
            began = time.perf_counter()
            output(*peers[name])
            taken.append((time.perf_counter() - began) * 1e3)
    for name, taken in times.items():
        print(f"{name:28} {spread(taken)}")


def slowdown() -> None:
    count = [sys.executable, "-S", "-c", COUNT]
    ratios = []
    for pair in range(30):
        order = [[], idle()] if pair % 2 else [idle(), []]
        seconds = {bool(prefix): float(output(*prefix, *count)) for prefix in order}
        ratios.append(seconds[True] / seconds[False] - 1)
    low, median, high = statistics.quantiles(ratios)
    print(f"CPU-bound under idle: median {median:+.2%}, quartiles {low:+.2%} and {high:+.2%} (target: at most 1%)")


def cpu_seconds(pid: int) -> float:
    return sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def daemon() -> None:
    with subprocess.Popen([*idle(), "sleep", "7"], stderr=subprocess.DEVNULL) as run:
        time.sleep(1)
        pid = int(output("pgrep", "--parent", str(run.pid), "--exact", "harnessd"))
        before = cpu_seconds(pid)
        time.sleep(5)
        share = (cpu_seconds(pid) - before) / 5
        print(f"private daemon: {peak_mib(pid):.1f} MiB at most (target: under 15), sampling {share:.2%} of a core")


@contextmanager
def workspace(binaries: Path) -> Iterator[None]:
    """A temporary working directory, where runs also keep their records."""
    os.environ["PATH"] = f"{binaries.resolve()}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory(prefix="bench-", dir=Path.cwd()) as folder:
        os.chdir(folder)
        os.environ.update(XDG_STATE_HOME=folder, HARNESS_SOCKET="")
        yield


def main(description: str | None, parts: list[Callable[[], None]]) -> None:
    names = [part.__name__ for part in parts]
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, default=Path(__file__).parent.parent / "target/release")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(names)}; by default all")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(names):
        parser.error(f"no such part: {', '.join(unknown)}")
    if not (args.bin / "harnessctl").exists():
        parser.error(f"{args.bin} has no harnessctl; run cargo build --release")
    with workspace(args.bin):
        for part in parts:
            if part.__name__ in (args.parts or names):
                part()


if __name__ == "__main__":
    main(__doc__, [quota, io, stalls, start, slowdown, daemon])
