#!/usr/bin/env python3
"""How much slower is each case when it is traced and no test is under study? CASES is a list of corpus.py's."""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from cases import HARNESSCTL, Case, read_cases

# A hold in a test that does not exist makes `run` trace the command, and study nothing.
PROFILES = {"plain": "", "traced": '[[hold]]\ntest.name = "none"\nprocess = "*"\nthread = "*"\ndelay = "1ms"\n'}


def duration_ms(harnessctl: Path, case: Case, profile: Path) -> float:
    report = profile.with_suffix(".json")
    env = case.environment(profile.parent)
    argv: list[str | Path] = [harnessctl, "run", "--profile", profile, "--json", report, "--", *case.command]
    subprocess.run(argv, cwd=case.cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return float(json.loads(report.read_text())["attempts"][0]["duration_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, metavar="CASES")
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--harnessctl", type=Path, default=HARNESSCTL)
    args = parser.parse_args()
    slowdowns = []
    print("| Case | Untraced | Traced | Slower by |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        profiles = [Path(folder, f"{name}.toml") for name in PROFILES]
        for profile, text in zip(profiles, PROFILES.values(), strict=True):
            profile.write_text(text)
        for case in read_cases(args.cases):
            pairs = [
                [duration_ms(args.harnessctl.resolve(), case, each) for each in profiles] for _ in range(args.pairs)
            ]
            plain, traced = (statistics.median(times) for times in zip(*pairs, strict=True))
            slowdowns.append(traced / plain - 1)
            if not case.sealed:
                print(f"| {case.id} | {plain:.0f} ms | {traced:.0f} ms | {slowdowns[-1]:.0%} |", flush=True)
    print(f"\nMedian {statistics.median(slowdowns):.0%}, worst {max(slowdowns):.0%}")


if __name__ == "__main__":
    main()
