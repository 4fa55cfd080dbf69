"""Lists of cases, as bench/corpus/corpus.py prints them, and the options that choose among them."""

import argparse
import json
import os
from dataclasses import dataclass
from pathlib import Path

HARNESSCTL = Path(__file__).resolve().parents[2] / "target/release/harnessctl"


@dataclass(frozen=True)
class Case:
    id: str
    # "flaky", "control" (no race is known) or "hidden" (a twin whose fix leaves the race in place).
    kind: str
    cwd: str
    env: dict[str, str]
    command: list[str]
    parallel_safe: bool
    # The id of the same test after its fix.
    twin: str
    # A sealed case counts in totals, and is never named: nobody may learn from it.
    sealed: bool
    # The name of the list's file, without its extension.
    set: str

    def environment(self, out: Path) -> dict[str, str]:
        return os.environ | {"XDG_STATE_HOME": str(out / "state")} | self.env

    def show(self, text: str) -> None:
        if not self.sealed:
            print(f"{self.id}: {text}", flush=True)


def read_cases(path: Path) -> list[Case]:
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    return [
        Case(
            id=row["id"],
            kind=row["kind"],
            cwd=row["cwd"],
            env=row["env"],
            command=row["command"],
            parallel_safe=row.get("parallel_safe", True),
            twin=row.get("twin", row["id"].removesuffix("-flaky") + "-fixed"),
            sealed=row.get("sealed", False),
            set=path.stem,
        )
        for row in rows
    ]


def twin_of(case: Case, cases: list[Case]) -> Case | None:
    return next((other for other in cases if (other.set, other.id) == (case.set, case.twin)), None)


def absolute(path: str) -> Path:
    return Path(path).resolve()


def new_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=absolute, metavar="OUT", help="the folder of results")
    parser.add_argument("--set", type=Path, nargs="+", action="extend", required=True, help="lists of cases")
    parser.add_argument("--case", nargs="+", action="extend", help="default: all")
    parser.add_argument("--harnessctl", type=absolute, default=HARNESSCTL)
    return parser


def choose(parser: argparse.ArgumentParser, args: argparse.Namespace, kind: str) -> tuple[list[Case], list[Case]]:
    """The cases of that kind that the options select, and every case of their lists."""
    try:
        every = [case for path in args.set for case in read_cases(path)]
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"cannot read a list of cases ({error!r}); bench/corpus/corpus.py prints one")
    chosen = [case for case in every if case.kind == kind]
    if args.case:
        chosen = [case for case in chosen if case.id in args.case and not case.sealed]
        if unknown := set(args.case) - {case.id for case in chosen}:
            parser.error(f"not an unsealed {kind} case of these lists: {', '.join(sorted(unknown))}")
    return chosen, every


def by_set(cases: list[Case]) -> dict[str, list[Case]]:
    return {name: [case for case in cases if case.set == name] for name in dict.fromkeys(case.set for case in cases)}
