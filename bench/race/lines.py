#!/usr/bin/env python3
"""Do findings name the right lines?

For each case that race.py answered in OUT, it asks whether the finding names a line in the project's own source, and
a line in a function that the upstream fix changed. It runs nothing. For sealed cases only totals are printed.
"""

import difflib
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from answer import REPORT
from cases import Case, by_set, choose, new_parser, twin_of
from results import first_answer

RACING = ("late", "wait")
ROLES = (*RACING, "fails")
DEPENDENCIES = {"node_modules", "site-packages", "vendor"}
# The first line of a named function, a method or a test. An anonymous callback belongs to the function around it.
FUNCTION = re.compile(
    r"""\s*(
        (\w+(\(\w+\))?\s+)*(def|fn|func|function\*?)\s+[\w(]
      | (await\s+)?(t\.)?(it|test|(before|after)(Each|All)?)(\.\w+)*[(`]
      | (export\s+)?(const|let|var)\s+\w+.*=\s*(async\s*)?(function|\(.*\).*=>)
      | (?!(if|else|for|while|switch|catch|try|return|new|match|go|defer|synchronized\s*\()\b)
        ([\w<>\[\],]+\s+)*\w+\([^()]*\)(\s*:.*|\s+throws\s.*)?\s*\{\s*$
      | (public|protected|private)\s[^=;]*\([^;]*$
    )""",
    re.VERBOSE,
)


@dataclass
class Line:
    role: str
    # Relative to the case's folder.
    file: Path
    number: int


def read_lines(path: Path) -> list[str]:
    return path.read_text(errors="replace").split("\n") if path.is_file() else []


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def function_at(lines: list[str], index: int, depth: int) -> int | None:
    """Where the innermost function starts that holds code at that index and indentation."""
    # An annotation belongs to the function below it.
    while index < len(lines) and lines[index].lstrip().startswith(("@", "#[")):
        index += 1
    if index < len(lines) and indent(lines[index]) == depth and FUNCTION.match(lines[index]):
        return index
    for above in reversed(range(index)):
        text = lines[above].strip()
        # A lone brace or a closing parenthesis continues a function's heading. Comments may be indented anyhow.
        if text and not text.startswith(("{", ")", "}) =>", "//", "#")) and indent(lines[above]) < depth:
            if FUNCTION.match(lines[above]):
                return above
            depth = indent(lines[above])
    return None


def changed_functions(before: list[str], after: list[str]) -> set[int]:
    starts: set[int | None] = set()
    for tag, old, old_end, new, new_end in difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if tag in ("replace", "delete"):
            starts.update(function_at(before, i, indent(before[i])) for i in range(old, old_end) if before[i].strip())
        elif tag == "insert" and (added := [line for line in after[new:new_end] if line.strip()]):
            starts.add(function_at(before[:old], old, indent(added[0])))
    return {start for start in starts if start is not None}


def own_file(case: Case, named: str, number: int, text: str) -> Path | None:
    """A compiled test names its source as it was at build time, so a file is also sought by its name and text."""
    root = Path(case.cwd).resolve()
    path = (root / named).resolve()
    candidates = [path] if path.is_relative_to(root) and path.is_file() else root.rglob(path.name)
    for candidate in candidates:
        line = read_lines(candidate)[number - 1 : number]
        relative = candidate.relative_to(root)
        if line and not DEPENDENCIES & set(relative.parts) and (candidate == path or line[0].strip() == text.strip()):
            return relative
    return None


def own_lines(case: Case, report: Path) -> list[Line]:
    findings = json.loads(report.read_text())["conclusion"]["findings"]
    explanation = next(filter(None, (finding.get("explanation") for finding in findings)), None) or {}
    return [
        Line(role, file, place["line"])
        for role in ROLES
        if (place := explanation.get(role))
        and (file := own_file(case, place["file"], place["line"], place.get("text") or ""))
    ]


def in_changed_function(line: Line, case: Case, twin: Case) -> bool:
    before, after = (read_lines(Path(each.cwd, line.file)) for each in (case, twin))
    start = function_at(before, line.number - 1, indent(before[line.number - 1]))
    return bool(after) and start in changed_functions(before, after)


def roles(lines: list[Line]) -> str:
    return ", ".join(f"{line.role} {line.file.name}:{line.number}" for line in lines) or "none"


def main() -> None:
    parser = new_parser(__doc__)
    args = parser.parse_args()
    chosen, every = choose(parser, args, "flaky")
    for name, cases in by_set(chosen).items():
        counts: Counter[tuple[str, str]] = Counter()
        for case in cases:
            if not (trial := first_answer(args.out, case)):
                continue
            found = {"own source": own_lines(case, trial.folder / REPORT)}
            if twin := twin_of(case, every):
                found["a changed function"] = [
                    line for line in found["own source"] if in_changed_function(line, case, twin)
                ]
            for place, lines in found.items():
                counts[place, "cases"] += 1
                counts[place, "any"] += bool(lines)
                counts[place, "racing"] += any(line.role in RACING for line in lines)
            case.show("; ".join(f"in {place}: {roles(lines)}" for place, lines in found.items()))
        print(f"\n## {name}\n\n| A line in | Cases | Any line | `late` or `wait` |\n|---|---|---|---|")
        for place in ("own source", "a changed function"):
            print(f"| {place} | {counts[place, 'cases']} | {counts[place, 'any']} | {counts[place, 'racing']} |")


if __name__ == "__main__":
    main()
