#!/usr/bin/env python3
"""Whether `verify` rejects false fixes and accepts true ones. Run it alone, after tests/runners/install.sh.

Each folder here is a project with one flaky test. Its variants.toml names texts of the project as slots, and gives
each variant as new texts for some slots, in which $old is the slot's own. The variants are model-labelled: a true
fix leaves no race, and a false one leaves the race in place or stops testing.

Exits 1 if a false fix is accepted or more than a tenth of the true ones are refused, and 2 if a case is unusable.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[1]
RUNNERS = REPOSITORY / "tests/runners"
VERDICTS = {0: "fixed", 1: "not fixed", 3: "inconclusive"}
PATIENCE_S = 400


@dataclass
class Variant:
    name: str
    is_fix: bool
    texts: dict[str, str]
    command: list[str]


@dataclass
class Result:
    is_fix: bool
    status: int
    seconds: float


class Project:
    """A copy of one base project, in a git repository of its own."""

    def __init__(self, name: str, scratch: Path) -> None:
        self.name, self.folder, self.report = name, scratch / name, scratch / "report.json"
        self.spec = tomllib.loads((HERE / name / "variants.toml").read_text())
        self.command = shlex.split(self.spec["command"])
        self.env = {name: value for name, value in os.environ.items() if name != "CARGO_TARGET_DIR"}
        self.env["PATH"] = f"{RUNNERS}/.venv/bin:{RUNNERS}/node_modules/.bin:{os.environ['PATH']}"
        self.env |= {"XDG_STATE_HOME": str(scratch / "state"), "PYTHONDONTWRITEBYTECODE": "1"}

    def variants(self) -> list[Variant]:
        return [
            Variant(name, label == "true", texts, shlex.split(texts.get("command", "")))
            for label in ("false", "true")
            for name, texts in self.spec[label].items()
        ]

    def run(self, *argv: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            argv,
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE_S,
            check=False,
        )

    def create(self) -> None:
        shutil.copytree(HERE / self.name, self.folder, ignore=shutil.ignore_patterns("variants.toml"))
        (self.folder / "node_modules").mkdir()
        (self.folder / "node_modules/vitest").symlink_to(RUNNERS / "node_modules/vitest")
        (self.folder / ".gitignore").write_text("node_modules\ntarget\nCargo.lock\nflake.toml\n")
        commit = "git -c user.name=bench -c user.email=bench@example.invalid commit -qm base"
        self.run("sh", "-c", f"git init -q && git add . && {commit}").check_returncode()

    def apply(self, texts: dict[str, str]) -> None:
        """Writes the base with these slots replaced, and builds it."""
        known = {slot for slots in self.spec["slots"].values() for slot in slots} | {"command"}
        if unknown := texts.keys() - known:
            sys.exit(f"{self.name} has no slot {unknown}")
        for file, slots in self.spec["slots"].items():
            edits = {old: texts[slot].replace("$old", old) for slot, old in slots.items() if slot in texts}
            (self.folder / file).write_text(edited((HERE / self.name / file).read_text(), edits))
        if build := self.spec.get("build"):
            self.run(*shlex.split(build)).check_returncode()

    def passes_undisturbed(self) -> bool:
        """Most variants are flaky, so one failure proves nothing."""
        return any(self.run(*self.command).returncode == 0 for _ in range(3))

    def harnessctl(self, binary: str, verb: str, *arguments: str) -> tuple[int, float, str]:
        """Returns its status, its seconds and its conclusion."""
        self.report.unlink(missing_ok=True)
        began = time.monotonic()
        done = self.run(binary, verb, "--json", str(self.report), *arguments)
        seconds = time.monotonic() - began
        report = json.loads(self.report.read_text()) if self.report.exists() else {}
        return done.returncode, seconds, (report.get("conclusion") or {}).get("headline") or done.stdout[-300:]


def edited(source: str, edits: dict[str, str]) -> str:
    """Each new text's further lines get the indentation of its first."""
    if missing := [old for old in edits if source.count(old) != 1]:
        sys.exit(f"not exactly once in the base: {missing}")
    if not edits:
        return source
    pattern = rf"^([ \t]*)(.*?)({'|'.join(map(re.escape, edits))})"
    return re.sub(pattern, lambda at: at[1] + at[2] + edits[at[3]].replace("\n", "\n" + at[1]), source, flags=re.M)


def measure(project: Project, variants: list[Variant], options: argparse.Namespace) -> list[Result] | None:
    """Returns None if the project could not be measured."""
    project.create()
    project.apply({})
    if not options.check:
        hunt = ["--first", "--budget", "90s", "--save", "flake.toml", "--", *project.command]
        status, seconds, said = project.harnessctl(options.bin, "hunt", *hunt)
        print(f"{project.name}: hunt exited {status} after {seconds:.1f} s: {said}", flush=True)
        if status != 1:
            return None
    results = []
    for variant in variants:
        project.apply(variant.texts)
        if not project.passes_undisturbed():
            print(f"{project.name}/{variant.name} fails with no delay:\n{project.run(*project.command).stdout}")
            return None
        if options.check:
            continue
        command = variant.command or (project.command if options.with_command else [])
        arguments = ["--profile", "flake.toml", *(["--", *command] if command else [])]
        status, seconds, said = project.harnessctl(options.bin, "verify", *arguments)
        mark = "ERROR" if status not in VERDICTS else "ok" if (status == 0) == variant.is_fix else "WRONG"
        case = f"{'true' if variant.is_fix else 'false'} {project.name}/{variant.name}"
        print(f"  {mark:5} {case:50} {VERDICTS.get(status, status):12} {seconds:5.1f} s  {said}", flush=True)
        results.append(Result(variant.is_fix, status, seconds))
    return results


def summarize(results: list[Result]) -> bool:
    """Returns whether the targets are met."""
    met = True
    for is_fix, label in ((False, "False"), (True, "True")):
        if group := [result for result in results if result.is_fix == is_fix]:
            statuses = [result.status for result in group]
            counts = ", ".join(f"{statuses.count(status)} {verdict}" for status, verdict in VERDICTS.items())
            median = statistics.median(result.seconds for result in group)
            print(f"{label} fixes: {len(group)}: {counts}; median {median:.1f} s")
            met &= statuses.count(0) >= 0.9 * len(group) if is_fix else 0 not in statuses
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=["*"], help="patterns such as python, go/join or '*/longer-*'")
    parser.add_argument("--bin", default=str(REPOSITORY / "target/release/harnessctl"), type=os.path.abspath)
    parser.add_argument("--only", choices=["true", "false"], help="only the true fixes, or the false ones")
    parser.add_argument("--with-command", action="store_true", help="give verify the command, as 0.1.2 needs")
    parser.add_argument("--check", action="store_true", help="only check that each variant builds and passes")
    parser.add_argument("--keep", action="store_true", help="keep the projects, with their profiles and records")
    options = parser.parse_args()
    patterns = [case if "/" in case else f"{case}/*" for case in options.cases]
    scratch = Path(tempfile.mkdtemp(prefix="harness-verify-"))
    measured = []
    try:
        for spec in sorted(HERE.glob("*/variants.toml")):
            project = Project(spec.parent.name, scratch)
            chosen = [
                variant
                for variant in project.variants()
                if any(fnmatch(f"{project.name}/{variant.name}", pattern) for pattern in patterns)
                and options.only in (None, str(variant.is_fix).lower())
            ]
            if chosen:
                measured.append(measure(project, chosen, options))
    finally:
        if options.keep:
            print(f"Kept {scratch}")
        else:
            shutil.rmtree(scratch)
    if not measured:
        parser.error("no case matches")
    results = [result for project in measured for result in project or []]
    met = summarize(results)
    return 2 if None in measured or any(result.status not in VERDICTS for result in results) else int(not met)


if __name__ == "__main__":
    sys.exit(main())
