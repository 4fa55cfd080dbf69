#!/usr/bin/env python3
"""Does `verify` accept real fixes, and nothing else?

For each case that race.py answered in OUT, it runs `verify` with the saved profile on the unchanged test and on its
twin, which is the same test after its upstream fix. For sealed cases only totals are printed.
"""

import statistics
import sys
from collections import Counter, defaultdict

from answer import Ended, run_harnessctl
from cases import by_set, choose, new_parser, twin_of
from results import first_answer

SUBJECTS = {"flaky": "unchanged", "hidden": "race only hidden", "control": "real fix"}
VERDICTS = {0: "fixed", 1: "not fixed", 3: "inconclusive"}


def verdict(ended: Ended) -> str:
    return VERDICTS.get(ended.status, "error")


def print_table(name: str, ends: dict[str, list[Ended]]) -> None:
    columns = [*VERDICTS.values(), "error"]
    print(f"\n## {name}\n\n| Code | {' | '.join(columns)} | Median time |\n|---|{'---|' * (len(columns) + 1)}")
    for kind, subject in SUBJECTS.items():
        if ends[kind]:
            counts = Counter(map(verdict, ends[kind]))
            median = statistics.median(ended.seconds for ended in ends[kind])
            print(f"| {subject} | {' | '.join(str(counts[column]) for column in columns)} | {median:.1f} s |")


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="the budget of each `verify`")
    args = parser.parse_args()
    chosen, every = choose(parser, args, "flaky")
    wrongly_fixed = 0
    for name, cases in by_set(chosen).items():
        ends: dict[str, list[Ended]] = defaultdict(list)
        for case in cases:
            if not (trial := first_answer(args.out, case)):
                continue
            for subject in filter(None, (case, twin_of(case, every))):
                argv = [args.harnessctl, "verify", "--profile", trial.profile, "--budget", f"{args.seconds:g}s"]
                log = trial.folder / f"verify-{subject.id}.txt"
                log.unlink(missing_ok=True)
                ended = run_harnessctl(argv, subject, args.out, log, args.seconds)
                ends[subject.kind].append(ended)
                wrong = ended.status == 0 and subject.kind != "control"
                wrongly_fixed += wrong
                case.show(f"{SUBJECTS[subject.kind]}: {'WRONGLY ' * wrong}{verdict(ended)} in {ended.seconds:.1f} s")
        print_table(name, ends)
    print(f"\nWrongly called fixed: {wrongly_fixed}")
    sys.exit(wrongly_fixed > 0)


if __name__ == "__main__":
    main()
