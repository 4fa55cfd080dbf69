#!/usr/bin/env python3
"""What evidence costs: summarising a large run, relaying output, and sampling.

cargo build --release --bins --example large_record
bench/report.py summary|output|sampling
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

RELEASE = Path(__file__).resolve().parent.parent / "target/release"
HARNESSCTL = str(RELEASE / "harnessctl")
MIB = 1 << 20

# Twelve processes, each with ten connections to itself and twenty open files.
SUITE = """
import os, socket, time
for _ in range(11):
    if os.fork() == 0:
        break
server = socket.create_server(("127.0.0.1", 0))
held = [(socket.create_connection(server.getsockname()), server.accept()) for _ in range(10)]
files = [open(os.devnull) for _ in range(20)]
time.sleep(14)
"""


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


def measure(command: list[str]) -> Cost:
    start = time.monotonic()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command} ended with wait status {status}")
    return Cost(time.monotonic() - start, usage.ru_maxrss / 1024)


def compare(commands: dict[str, list[str]], rounds: int) -> dict[str, Cost]:
    """Runs the commands in turn, and prints the median time and the highest memory of each."""
    trials = [{name: measure(command) for name, command in commands.items()} for _ in range(rounds)]
    costs = {}
    for name in commands:
        seconds = statistics.median(trial[name].seconds for trial in trials)
        costs[name] = Cost(seconds, max(trial[name].peak_mib for trial in trials))
        print(f"{name:24} {seconds:6.2f} s {costs[name].peak_mib:6.0f} MiB")
    return costs


def summary(folder: Path) -> None:
    make = [str(RELEASE / "examples/large_record"), str(folder), "50000", "100"]
    record = subprocess.check_output(make, text=True).strip()
    report = [HARNESSCTL, "report", record]
    exports = {kind: [*report, f"--{kind}", str(folder / f"report.{kind}")] for kind in ("html", "json", "junit")}
    compare({"terminal": report, **exports}, rounds=3)
    page = folder / "report.html"
    print(f"the page is {page.stat().st_size / MIB:.1f} MiB")
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
    browser += [f"--user-data-dir={folder}/browser", f"--screenshot={folder}/page.png"]
    compare({"Chromium, blank": [*browser, "about:blank"], "Chromium, the page": [*browser, str(page)]}, rounds=3)


def output(folder: Path) -> None:
    def printer(size: str) -> str:
        return f"yes 'PASS src/module.test.ts > stores and returns the record (12 ms)' | head -c {size}"

    def harnessed(size: str) -> list[str]:
        return ["sh", "-c", '"$@" | cat', "-", HARNESSCTL, "run", "--profile", "idle", "--", "sh", "-c", printer(size)]

    commands = {
        "tee, 1 GiB": ["sh", "-c", f'{printer("1G")} | tee "$1" | cat; rm "$1"', "-", str(folder / "log")],
        "tee /dev/null, 1 GiB": ["sh", "-c", f"{printer('1G')} | tee /dev/null | cat"],
        "harnessctl, 1 GiB": harnessed("1G"),
        "harnessctl, 100 MiB": harnessed("100M"),
    }
    costs = compare(commands, rounds=3)
    print(f"speed against tee: {costs['tee, 1 GiB'].seconds / costs['harnessctl, 1 GiB'].seconds:.0%}")


def harness_cpu_seconds(pid: int) -> float:
    """The CPU time of every thread of harnessctl and of those below it that run the same program."""
    process = Path(f"/proc/{pid}")
    if (process / "exe").resolve() != Path(HARNESSCTL).resolve():
        return 0.0
    threads = list((process / "task").iterdir())
    children = [int(child) for thread in threads for child in (thread / "children").read_text().split()]
    own = sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9
    return own + sum(map(harness_cpu_seconds, children))


def sampling(_folder: Path) -> None:
    limits = ["--profile", "idle", "--set", "cpu.quota=1", "--set", 'watch_env=["HOME"]']
    command = [HARNESSCTL, "run", *limits, "--", sys.executable, "-c", SUITE]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as run:
        time.sleep(2)
        start, before = time.monotonic(), harness_cpu_seconds(run.pid)
        time.sleep(10)
        share = (harness_cpu_seconds(run.pid) - before) / (time.monotonic() - start)
    print(f"sampling and watching: {share:.2%} of a core")


def main() -> None:
    benchmarks = {"summary": summary, "output": output, "sampling": sampling}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    chosen = benchmarks[parser.parse_args().benchmark]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(XDG_STATE_HOME=folder, HARNESS_SOCKET="")
        chosen(Path(folder))


if __name__ == "__main__":
    main()
