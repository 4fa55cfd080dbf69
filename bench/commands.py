#!/usr/bin/env python3
"""Every command on a usual input and on ten times that. A figure that grows more than tenfold is a fault.

Run it alone, after tests/runners/install.sh: bench/commands.py [--bin DIR] [PART...]
"""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from enforcement import idle, main, output

PYTEST = [str(Path(__file__).resolve().parents[1] / "tests/runners/.venv/bin/pytest"), "-q", "-p", "no:cacheprovider"]
Argv = list[str]


def milliseconds(argv: Argv, runs: int = 3) -> float:
    def once() -> float:
        began = time.perf_counter()
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        if done.returncode > 3:
            raise SystemExit(f"{' '.join(argv)} failed:\n{done.stderr}")
        return (time.perf_counter() - began) * 1e3

    return statistics.median(once() for _ in range(runs))


def row(what: str, usual: int, unit: str, measure: Callable[[int], float]) -> None:
    print(f"| {what} | {usual:,} {unit} | {measure(usual):,.0f} ms | {measure(10 * usual):,.0f} ms |", flush=True)


def fixed() -> None:
    for words in ("--help", "profiles", "doctor", "status", "runner exec -- true"):
        print(f"| `{words}` | | {milliseconds(['harnessctl', *words.split()]):,.0f} ms | |", flush=True)


def profiles() -> None:
    def show(holds: int) -> float:
        hold = '[[hold]]\nprocess = "server {}"\nthread = "main"\ndelay = "5ms"\n'
        Path("many.toml").write_text("".join(map(hold.format, range(holds))))
        return milliseconds(["harnessctl", "profiles", "show", "many.toml"])

    def learn(minutes: int) -> float:
        Path("long.jsonl").write_text(Path("short.jsonl").read_text().splitlines(keepends=True)[0] * 60 * minutes)
        return milliseconds(["harnessctl", "profiles", "learn", "long.jsonl"])

    row("`profiles show`", 500, "holds", show)
    output("harnessctl", "runner", "exec", "--record", "short.jsonl", "--", "sleep", "1.5")
    row("`profiles learn`", 60, "minutes", learn)


def junit(tests: int, attempts: int) -> Argv:
    """One test in a hundred fails."""
    case = '<testcase classname="file{}" name="test {}" time="0.01">{}</testcase>'
    cases = (case.format(n // 25, n, "" if n % 100 else f"<failure>got {n}</failure>") for n in range(tests))
    Path("made.xml").write_text(f"<testsuite>{''.join(cases)}</testsuite>")
    return [*idle()[:-1], f"--repeat={attempts}", "--idle=0", "--junit=out.xml", "--", "cp", "made.xml", "out.xml"]


def run() -> None:
    row("`run --repeat`, of `true`", 20, "attempts", lambda n: milliseconds([*idle()[:-1], f"--repeat={n}", "true"]))
    row("`run --junit`", 5000, "tests", lambda tests: milliseconds(junit(tests, 1)))


def report() -> None:
    def export(*words: str) -> Callable[[int], float]:
        return lambda tests: milliseconds(["harnessctl", "report", *words, runs[tests]])

    def merging(count: int) -> float:
        milliseconds(junit(5000, 1), runs=count)
        return milliseconds(["harnessctl", "report", *map(str, sorted(Path("harness/runs").glob("2*"))[-count:])])

    def listing(count: int) -> float:
        apart = ["env", f"XDG_STATE_HOME={Path.cwd()}/{count}"]
        milliseconds([*apart, *idle(), "true"], runs=count)
        return milliseconds([*apart, "harnessctl", "report", "--list"])

    runs = {}
    for tests in (5000, 50_000):
        milliseconds(junit(tests, 10), runs=1)
        runs[tests] = str(max(Path("harness/runs").glob("2*")))
    row("`report`, of 10 attempts", 5000, "tests", export())
    for kind in ("html", "json", "junit", "markdown"):
        row(f"`report --{kind}`", 5000, "tests", export(f"--{kind}", "exported"))
    row("`report`, merging runs of 5,000 tests", 2, "runs", merging)
    row("`report --list`", 20, "runs", listing)


def search() -> None:
    def own_time(*words: str) -> Callable[[int], float]:
        """For each attempt, the time in which the suite was not running."""

        def measure(tests: int) -> float:
            Path("test_many.py").write_text(
                f"import pytest, time\n@pytest.mark.parametrize('n', range({tests}))\ndef test(n): time.sleep(0)\n"
            )
            argv = [
                "harnessctl",
                *words,
                f"--budget={3 + tests // 200}s",
                "--json=out.json",
                "--",
                *PYTEST,
                "test_many.py",
            ]
            total = milliseconds(argv, runs=1)
            attempts = json.loads(Path("out.json").read_text())["attempts"]
            return float(total - sum(attempt["duration_ms"] for attempt in attempts)) / len(attempts)

        return measure

    Path("found.toml").write_text(
        '[[hold]]\nprocess = "test"\nthread = "test"\nto = 1\ndelay = "5ms"\n[[found]]\ncause = ""\n'
        'test = { file = "test_many.py", name = "test[0]" }\nreplays = { failures = 10, attempts = 10 }\n'
    )
    row("`hunt`, between two attempts of pytest", 300, "tests", own_time("hunt"))
    row("`verify`, the same", 300, "tests", own_time("verify", "--profile=found.toml"))


if __name__ == "__main__":
    main(__doc__, [fixed, profiles, run, report, search])
