#!/usr/bin/env python3
"""Does `hunt` leave alone the tests that have no known race? None may get status 1.

Each hunt's output is kept in OUT. For sealed cases only totals are printed.
"""

import sys
from collections import Counter

from answer import hunt
from cases import by_set, choose, new_parser
from results import Trial


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="for each case")
    args = parser.parse_args()
    accused = 0
    for name, cases in by_set(choose(parser, args, "control")[0]).items():
        statuses: Counter[int] = Counter()
        for case in cases:
            trial = Trial(args.out, case, "controls", 1)
            hunted = hunt(args.harnessctl, case, args.out, trial.folder, trial.profile, args.seconds)
            statuses[hunted.status] += 1
            case.show(f"{'ACCUSED, ' * (hunted.status == 1)}status {hunted.status} in {hunted.seconds:.1f} s")
        others = "".join(f"; {count} got {status}" for status, count in sorted(statuses.items()) if status != 1)
        print(f"## {name}: {statuses[1]} of {len(cases)} controls got status 1{others}", flush=True)
        accused += statuses[1]
    sys.exit(accused > 0)


if __name__ == "__main__":
    main()
