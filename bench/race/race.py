#!/usr/bin/env python3
"""Race harness against its peers on flaky tests.

`hunt` must give an answer: `hunt --first --save` ends with status 1, and its profile then fails at least 4 of 5 fresh
runs. Its time is the hunt's. Every other contender only has to make the test fail once.

Results and saved profiles are kept in OUT, and a trial that OUT already holds is not run again. For sealed cases only
totals are printed.
"""

import argparse
import math
import re
import shutil
import statistics
import threading
import time
from pathlib import Path

from answer import answer
from cases import Case, by_set, choose, new_parser
from contenders import CONTENDERS, PEERS, Lane
from results import Result, Trial, finished_trials

HERE = Path(__file__).resolve().parent
NAMES = [*CONTENDERS, "hunt"]
# A failure counts only if the test's runner reported it, so a command that could not start is no success.
TEST_FAILED = re.compile(
    r"^.*(AssertionError|^E +assert |^E +Failed: |^FAILED |TestingLibraryElementError|Test timed out in"
    r"|Tests:? +\d+ failed|^ +\d+ fail(ing|ed)$|^FAILURES!!!|[1-9]\d* tests failed|^panic: "
    r"|assertion.* failed|panicked at|--- FAIL:|^ *not ok |Timeout of \d+ms exceeded).*$",
    re.MULTILINE,
)
COLOUR = re.compile(r"\x1b\[[\d;]*m")


def score(folder: Path, started: float, seconds: float) -> Result:
    ended = sorted((file.stat().st_mtime - started, file) for file in folder.glob("*.status") if file.stat().st_size)
    in_time = [(at, file) for at, file in ended if at <= seconds]
    others = 0
    for count, (at, file) in enumerate(in_time, 1):
        if file.read_text().strip() != "0":
            if found := TEST_FAILED.search(COLOUR.sub("", file.with_suffix(".log").read_text(errors="replace"))):
                return Result(at, f"failed in {at:.1f} s, at attempt {count}: {found.group().strip()[:100]}")
            others += 1
    return Result(None, f"no test failed in {len(in_time)} attempts" + f", but {others} broke" * bool(others))


def first_failure(trial: Trial, args: argparse.Namespace) -> Result:
    shutil.rmtree(trial.folder, ignore_errors=True)
    trial.folder.mkdir(parents=True)
    lane = Lane(
        command=["sh", str(HERE / "attempt.sh"), str(trial.folder), *trial.case.command],
        cwd=trial.case.cwd,
        env=trial.case.environment(args.out),
        parallel_safe=trial.case.parallel_safe,
        seconds=args.seconds,
        harnessctl=str(args.harnessctl),
        folder=trial.folder,
    )
    started = time.time()
    worker = threading.Thread(target=CONTENDERS[trial.contender], args=(lane,))
    worker.start()
    try:
        while worker.is_alive() and (left := started + args.seconds - time.time()) > 0:
            worker.join(min(left, 0.25))
            if score(trial.folder, started, args.seconds).seconds is not None:
                break
        cut = min(args.seconds, time.time() - started)
    finally:
        lane.over.set()
        worker.join()
    return score(trial.folder, started, cut)


def run_trial(trial: Trial, args: argparse.Namespace) -> Result:
    if trial.contender != "hunt":
        return first_failure(trial, args)
    hunted = answer(args.harnessctl, trial.case, args.out, trial.folder, trial.profile, args.seconds)
    return Result(hunted.seconds if hunted.answered else None, str(hunted))


def cell(times: list[float]) -> str:
    if not times:
        return ""
    middle = statistics.median_high(times)
    return "-" if middle == math.inf else f"{middle:.1f}"


def print_tables(out: Path, name: str, cases: list[Case]) -> None:
    """Each figure is the median of the trials. A time is the geometric mean over the cases that a trial won."""
    times = {
        contender: [[r.seconds or math.inf for _, r in finished_trials(out, case, contender)] for case in cases]
        for contender in NAMES
    }
    times = {contender: rows for contender, rows in times.items() if any(rows)}
    print(f"\n## {name}\n\n| Contender | Goal | Cases | Time |\n|---|---|---|---|")
    for contender, rows in times.items():
        ran = [row for row in rows if row]
        # A trial that was cut short, so that some case lacks it, is left out.
        won = [[seconds for seconds in trial if seconds < math.inf] for trial in zip(*ran, strict=False)]
        means = [statistics.geometric_mean(trial) for trial in won if trial]
        each = f" ({', '.join(str(len(trial)) for trial in won)})" if len(won) > 1 else ""
        print(
            f"| {contender} | {'an answer' if contender == 'hunt' else 'one failure'} "
            f"| {statistics.median(map(len, won)):g} of {len(ran)}{each} "
            f"| {f'{statistics.median(means):.1f} s' if means else '-'} |"
        )
    if not any(case.sealed for case in cases):
        print(f"\n| Case | {' | '.join(times)} |\n|---|{'---|' * len(times)}")
        for index, case in enumerate(cases):
            print(f"| {case.id} | {' | '.join(cell(rows[index]) for rows in times.values())} |")


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--contender", nargs="+", action="extend", choices=[*NAMES, "peers"], help="default: all")
    parser.add_argument("--seconds", type=float, default=20, help="for each case and contender")
    parser.add_argument("--trials", type=int, default=1, help="0 only prints the tables")
    args = parser.parse_args()
    cases, _ = choose(parser, args, "flaky")
    asked = args.contender or NAMES
    contenders = [name for name in NAMES if name in asked or (name in PEERS and "peers" in asked)]
    for number in range(1, args.trials + 1):
        for case in cases:
            for trial in (Trial(args.out, case, contender, number) for contender in contenders):
                if not trial.load():
                    trial.save(result := run_trial(trial, args))
                    case.show(f"{trial.contender}: {result.summary}")
    for name, members in by_set(cases).items():
        print_tables(args.out, name, members)


if __name__ == "__main__":
    main()
