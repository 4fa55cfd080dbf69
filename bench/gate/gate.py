#!/usr/bin/env python3
"""Whether the gate stops new flaky tests and lets sound ones pass, beside ten plain reruns of each.

Run it alone, after tests/runners/install.sh. It takes three projects from PyPI, npm and crates.io. PROJECT.txt holds
the tests, which are model-labelled; each is committed by itself at the end of a test file, on a branch of its own.

Exits 1 unless the gate stops nine in ten of the flaky tests and passes every sound one.
"""

import argparse
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[1]
RERUNS = 10
PATIENCE_S = 900
COMMIT = "git add -A && git -c user.name=bench -c user.email=bench@example.invalid commit -qm change"
VERDICTS = {0: "passed", 1: "stopped", 3: "inconclusive"}


@dataclass
class Project:
    name: str
    install: str
    """A shell script that leaves the project in the working directory, ready to test."""
    file: str
    suite: str
    alone: str
    """Runs only the test named {}."""
    build: str = "true"


PROJECTS = [
    Project(
        "cachetools",
        "python3 -m pip download -q --no-deps --no-binary cachetools -d .. cachetools==8.0.5"
        " && tar xf ../cachetools-*.tar.gz --strip-components 1",
        "tests/test_ttl.py",
        "pytest -q -o pythonpath=src",
        "pytest -q -o pythonpath=src tests/test_ttl.py::{}",
    ),
    Project(
        "fastify",
        "npm pack -s --pack-destination .. fastify@5.12.10 && tar xf ../fastify-*.tgz --strip-components 1"
        " && npm pkg delete devDependencies && npm install -s --ignore-scripts",
        "test/nullable-validation.test.js",
        # Three of its test files that need none of its development dependencies.
        "node --test test/nullable-validation.test.js test/route-hooks.test.js test/promises.test.js",
        "node --test --test-name-pattern {} test/nullable-validation.test.js",
    ),
    Project(
        "threadpool",
        "cargo info -q threadpool@1.8.1 >/dev/null"
        ' && tar xf "$(ls "${CARGO_HOME:-$HOME/.cargo}"/registry/cache/*/threadpool-1.8.1.crate | head -1)"'
        " --strip-components 1 && mkdir tests && echo 'extern crate threadpool;"
        " use std::{sync::mpsc::channel, thread::sleep, time::Duration}; use threadpool::ThreadPool;' >tests/pool.rs"
        " && cargo build -q",
        "tests/pool.rs",
        # Its unit tests sleep for many seconds.
        "cargo test --test pool",
        "cargo test --test pool -- --exact {}",
        build="cargo test --test pool --no-run",
    ),
]


@dataclass
class Result:
    flaky: bool
    status: int
    seconds: float
    reruns_failed: int


def shell(script: str, folder: Path) -> subprocess.CompletedProcess[str]:
    env = {name: value for name, value in os.environ.items() if name != "CARGO_TARGET_DIR"}
    env["PATH"] = f"{os.environ['PATH']}:{REPOSITORY}/tests/runners/.venv/bin"
    env["XDG_STATE_HOME"] = str(folder.parent / "state")
    return subprocess.run(
        ["bash", "-c", script],
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE_S,
        check=False,
    )


def must(script: str, folder: Path) -> None:
    if (done := shell(script, folder)).returncode != 0:
        sys.exit(f"{script} failed:\n{done.stdout}")


def plants(project: Project) -> list[tuple[str, str, str]]:
    """Each test's label, name and source."""
    parts = re.split(r"^=== (flaky|sound) (.+)\n", (HERE / f"{project.name}.txt").read_text(), flags=re.M)
    return list(zip(parts[1::3], parts[2::3], parts[3::3], strict=True))


def measure(project: Project, folder: Path, plant: tuple[str, str, str], options: argparse.Namespace) -> Result:
    label, name, source = plant
    must("git checkout -q -B planted main", folder)
    with (folder / project.file).open("a") as file:
        file.write(f"\n\n{source}")
    must(f"{COMMIT} && {project.build}", folder)
    reruns = [shell(project.alone.format(shlex.quote(name)), folder) for _ in range(options.reruns)]
    failed = sum(rerun.returncode != 0 for rerun in reruns)
    if failed == options.reruns > 1:
        sys.exit(f"{name} never passes:\n{reruns[0].stdout}")
    began = time.monotonic()
    gate = shell(f"{shlex.quote(options.bin)} hunt --changed main -- {project.suite}", folder)
    result = Result(label == "flaky", gate.returncode, time.monotonic() - began, failed)
    verdict = VERDICTS.get(result.status, f"error {result.status}")
    print(f"| {project.name} | {name} | {label} | {verdict} | {result.seconds:.1f} s | {failed} |", flush=True)
    if result.status != int(result.flaky):
        print(gate.stdout[-1500:], file=sys.stderr, flush=True)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=["*"], help="patterns such as 'fastify/*' or '*timeout*'")
    parser.add_argument("--bin", default=str(REPOSITORY / "target/release/harnessctl"), type=os.path.abspath)
    parser.add_argument("--reruns", default=RERUNS, type=int)
    options = parser.parse_args()
    print(f"| Project | Test | Label | Gate | Time | Failed reruns of {options.reruns} |\n|---|---|---|---|---|---|")
    results = []
    for project in PROJECTS:
        chosen = [p for p in plants(project) if any(fnmatch(f"{project.name}/{p[1]}", case) for case in options.cases)]
        if not chosen:
            continue
        with tempfile.TemporaryDirectory(prefix="harness-gate-") as scratch:
            folder = Path(scratch) / project.name
            folder.mkdir()
            ignore = "printf '%s\\n' node_modules target __pycache__ >>.gitignore"
            must(f"{project.install} && {ignore} && git init -qb main && {COMMIT}", folder)
            results += [measure(project, folder, plant, options) for plant in chosen]
    if not results:
        parser.error("no case matches")
    met = True
    for flaky, label in ((True, "Flaky"), (False, "Sound")):
        if group := [result for result in results if result.flaky == flaky]:
            statuses = [result.status for result in group]
            counts = ", ".join(f"{statuses.count(status)} {verdict}" for status, verdict in VERDICTS.items())
            median = statistics.median(result.seconds for result in group)
            by_reruns = sum(result.reruns_failed > 0 for result in group)
            print(f"\n{label}: {len(group)}. The gate: {counts}; median {median:.1f} s. Reruns stopped {by_reruns}.")
            met &= statuses.count(1) >= 0.9 * len(group) if flaky else set(statuses) == {0}
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
