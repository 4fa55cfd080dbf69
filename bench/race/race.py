#!/usr/bin/env python3
"""Race harness against its peers: who makes each flaky test fail first?

CASES has one JSON object a line: id, kind ("flaky" or "control"), cwd, env, command and parallel_safe.
Every attempt's output is kept under OUT. Lanes that OUT already holds are not run again.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import threading
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from contenders import CONTENDERS, SAVED, Lane

HERE = Path(__file__).resolve().parent
HARNESSCTL = HERE.parents[1] / "target/release/harnessctl"
# A failure counts only if the test's own check raised it, or its runner's time limit.
ASSERTION = re.compile(
    r"^.*(AssertionError|^E +assert |^E +Failed: |TestingLibraryElementError|Test timed out in"
    r"|assertion.* failed|panicked at|--- FAIL:|^ *not ok |Timeout of \d+ms exceeded).*$",
    re.MULTILINE,
)


@dataclass
class Result:
    case: str
    kind: str
    contender: str
    trial: int
    seconds: float
    attempts: int
    first_failure: float | None
    assertion: str | None
    other_failures: int
    # Failures and attempts under the profile that a hunt saved.
    replays: tuple[int, int] | None = None


def read_cases(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def score(folder: Path, started: float, seconds: float) -> tuple[int, float | None, str | None, int]:
    ended = sorted((file.stat().st_mtime - started, file) for file in folder.glob("*.status") if file.stat().st_size)
    others = 0
    in_time = [(at, file) for at, file in ended if at <= seconds]
    for count, (at, file) in enumerate(in_time, 1):
        if file.read_text().strip() != "0":
            if found := ASSERTION.search(file.with_suffix(".log").read_text(errors="replace")):
                return count, at, found.group().strip()[:200], others
            others += 1
    return len(in_time), None, None, others


def wrapped(case: dict[str, Any], folder: Path) -> list[str]:
    folder.mkdir(parents=True)
    return ["sh", str(HERE / "attempt.sh"), str(folder), *case["command"]]


def replay(case: dict[str, Any], lane: Lane, count: int) -> tuple[int, int]:
    """A hunt that saved no profile fails none of its replays."""
    folder = lane.folder / "replays"
    if (lane.folder / SAVED).exists():
        argv = [lane.harnessctl, "run", "--profile", str(lane.folder / SAVED), "--repeat", str(count), "--idle", "0"]
        subprocess.run(
            [*argv, "--", *wrapped(case, folder)], cwd=lane.cwd, env=lane.env, capture_output=True, check=False
        )
    failed = (file for file in folder.glob("*.status") if file.read_text().strip() != "0")
    return sum(bool(ASSERTION.search(file.with_suffix(".log").read_text(errors="replace"))) for file in failed), count


def run_lane(case: dict[str, Any], contender: str, trial: int, folder: Path, args: argparse.Namespace) -> Result:
    shutil.rmtree(folder, ignore_errors=True)
    replays = args.replays if contender == "hunt" else 0
    lane = Lane(
        command=wrapped(case, folder),
        cwd=case["cwd"],
        env=os.environ | {"XDG_STATE_HOME": str(args.out / "state")} | case["env"],
        parallel_safe=case.get("parallel_safe", True),
        seconds=args.seconds,
        harnessctl=str(args.harnessctl.resolve()),
        folder=folder,
    )
    started = time.time()
    worker = threading.Thread(target=CONTENDERS[contender], args=(lane,))
    worker.start()
    try:
        while worker.is_alive() and (left := started + args.seconds - time.time()) > 0:
            worker.join(min(left, 0.25))
            if not replays and score(folder, started, args.seconds)[1] is not None:
                break
        cut = min(args.seconds, time.time() - started)
    finally:
        lane.over.set()
        worker.join()
    result = Result(case["id"], case["kind"], contender, trial, args.seconds, *score(folder, started, cut))
    if replays and result.first_failure is not None:
        result.replays = replay(case, lane, replays)
    return result


def time_to_failure(result: Result) -> float:
    return result.seconds if result.first_failure is None else result.first_failure


def print_tables(results: list[Result]) -> None:
    """Where a contender ran several trials, each figure is their median."""
    names = [name for name in CONTENDERS if any(result.contender == name for result in results)]
    flaky = [result for result in results if result.kind == "flaky"]
    print("| Contender | Exposed | Time to first failure | Other failures | Controls failed |\n|---|---|---|---|---|")
    for name in names:
        own = [result for result in flaky if result.contender == name]
        trials = [[result for result in own if result.trial == trial] for trial in sorted({r.trial for r in own})]
        exposed = [sum(result.first_failure is not None for result in trial) for trial in trials] or [0]
        times = [statistics.geometric_mean(map(time_to_failure, trial)) for trial in trials] or [0]
        controls = [result for result in results if result.contender == name and result.kind == "control"]
        failed = sum(result.first_failure is not None or result.other_failures > 0 for result in controls)
        each = f" ({', '.join(map(str, exposed))})" if len(exposed) > 1 else ""
        print(
            f"| {name} | {statistics.median(exposed):g} of {len({result.case for result in own})}{each} "
            f"| {statistics.median(times):.1f} s | {sum(result.other_failures for result in own)} "
            f"| {f'{failed} of {len(controls)}' if controls else 'not run'} |"
        )
    print(f"\n| Case | {' | '.join(names)} |\n|---|{'---|' * len(names)}")
    for case in dict.fromkeys(result.case for result in flaky):
        cells = []
        for name in names:
            own = sorted((r for r in flaky if (r.case, r.contender) == (case, name)), key=time_to_failure)
            first = own[len(own) // 2].first_failure if own else None
            cells.append("" if not own else "-" if first is None else f"{first:.1f}")
        print(f"| {case} | {' | '.join(cells)} |")
    if replayed := [(result.case, result.replays) for result in flaky if result.replays]:
        weak = [f"{case} ({failed} of {count})" for case, (failed, count) in replayed if failed < 0.9 * count]
        print(
            f"\nSaved profiles that fail 9 replays in 10: {len(replayed) - len(weak)} of {len(replayed)}",
            *weak,
            sep="\n",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path, metavar="CASES")
    parser.add_argument("out", type=lambda path: Path(path).resolve(), metavar="OUT")
    parser.add_argument("--contender", action="append", choices=CONTENDERS, help="default: all")
    parser.add_argument("--case", action="append", help="default: all")
    parser.add_argument("--kind", choices=["flaky", "control"], help="default: both")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--trials", type=int, default=1, help="0 only prints the tables")
    parser.add_argument("--replays", type=int, default=0, help="let hunts run on, then replay each saved profile")
    parser.add_argument("--harnessctl", type=Path, default=HARNESSCTL)
    args = parser.parse_args()

    cases = read_cases(args.cases)
    chosen = [case for case in cases if case["id"] in (args.case or [case["id"]]) and args.kind in (None, case["kind"])]
    for trial in range(1, args.trials + 1):
        for case in chosen:
            for contender in args.contender or CONTENDERS:
                folder = args.out / contender / f"{case['id']}.{trial}"
                if not (folder / "result.json").exists():
                    result = run_lane(case, contender, trial, folder, args)
                    (folder / "result.json").write_text(json.dumps(asdict(result)))
                    at = "no failure" if result.first_failure is None else f"{result.first_failure:.1f} s"
                    print(
                        f"{contender} {case['id']}: {at}, {result.attempts} attempts",
                        result.assertion or "",
                        flush=True,
                    )

    order = {case["id"]: index for index, case in enumerate(cases)}
    results = [Result(**json.loads(file.read_text())) for file in args.out.glob("*/*/result.json")]
    print_tables(sorted((result for result in results if result.case in order), key=lambda result: order[result.case]))


if __name__ == "__main__":
    main()
