#!/usr/bin/env python3
"""Does `verify` fail each unfixed test and pass its fixed twin?

OUT holds the profiles that `race.py --replays` saved. The twins of the case NAME-flaky are the other cases whose id
starts with NAME-: a control must be found fixed, and any other must not.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from contenders import SAVED
from race import HARNESSCTL, read_cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path, metavar="CASES")
    parser.add_argument("out", type=lambda path: Path(path).resolve(), metavar="OUT")
    parser.add_argument("--case", action="append", help="default: all")
    parser.add_argument("--harnessctl", type=Path, default=HARNESSCTL)
    args = parser.parse_args()
    cases = [case for case in read_cases(args.cases) if case["id"] in (args.case or [case["id"]])]
    wrong = 0
    for profile in sorted(args.out.glob(f"hunt/*-flaky.1/{SAVED}")):
        for case in (case for case in cases if case["id"].startswith(profile.parent.name.removesuffix("flaky.1"))):
            argv = [args.harnessctl.resolve(), "verify", "--profile", profile, "--", *case["command"]]
            env = os.environ | case["env"] | {"XDG_STATE_HOME": str(args.out / "state")}
            done = subprocess.run(argv, cwd=case["cwd"], env=env, capture_output=True, text=True, check=False)
            (profile.parent / f"verify-{case['id']}.txt").write_text(done.stderr)
            right = done.returncode == (0 if case["kind"] == "control" else 1)
            wrong += not right
            verdict = next(line for line in reversed(done.stderr.splitlines()) if line.startswith("harness: "))
            print(f"{'right' if right else 'WRONG'} {case['id']}: {verdict.removeprefix('harness: ')}", flush=True)
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
