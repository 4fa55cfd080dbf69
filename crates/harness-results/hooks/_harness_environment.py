"""Keeps our variables in the environment from the command down to its test runner, and no further.

hooks.rs sets them, and environment.cjs does the same as this file for Node.
"""

from __future__ import annotations

import os
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import MutableMapping
    from types import ModuleType
    from typing import Any

HOOKS = os.path.dirname(__file__)
SHIMS = HOOKS + "/bin"
PRELOAD = '--require "{}/preload.cjs"'.format(HOOKS.replace("\\", "\\\\").replace('"', '\\"'))
# The programs that may lead to a test runner. Others get the environment that their parent gives them.
LAUNCHER = re.compile(r"(python|pypy)[\d.]*t?|py\.?test|coverage|uv|node|np[mx]|pnpm|yarn|make|env|(ba)?sh")


def without_shims(path: str) -> list[str]:
    return [folder for folder in path.split(":") if folder != SHIMS]


def restore(env: MutableMapping[str, str]) -> None:
    """Puts back what a script has replaced, or a task runner such as tox has filtered out."""
    if env.setdefault("HARNESS_HOOKS", HOOKS) != HOOKS:
        return
    env.setdefault("HARNESS_MARKS", HOOKS + "/marks")
    node_options, python_path = env.get("NODE_OPTIONS", ""), env.get("PYTHONPATH", "")
    if PRELOAD not in node_options:
        env["NODE_OPTIONS"] = f"{node_options} {PRELOAD}" if node_options else PRELOAD
    if HOOKS not in python_path:
        env["PYTHONPATH"] = f"{HOOKS}:{python_path}" if python_path else HOOKS + "/"


def restore_in_children(subprocess: ModuleType) -> None:
    execute = subprocess.Popen._execute_child
    # The signature differs between versions of Python.
    env_at = execute.__code__.co_varnames.index("env") - 2

    def execute_child(self: object, command: Any, *rest: Any) -> None:  # noqa: ANN401
        arguments = list(rest)
        program = command[0] if isinstance(command, (list, tuple)) and command else "sh"
        name = os.path.basename(os.fsdecode(program))
        if os.environ.get("HARNESS_HOOKS") == HOOKS and LAUNCHER.fullmatch(name):
            given = os.environ if rest[env_at] is None else rest[env_at]
            env = arguments[env_at] = {os.fsdecode(key): os.fsdecode(value) for key, value in given.items()}
            restore(env)
            if name in ("sh", "bash", "make", "env") and env.get("PATH"):
                env["PATH"] = ":".join([SHIMS, *without_shims(env["PATH"])])
        execute(self, command, *arguments)

    subprocess.Popen._execute_child = execute_child


def claim() -> dict[str, str]:
    """Takes the hooks out of the environment, so that what a test starts is neither slowed nor reported."""
    theirs = {
        "NODE_OPTIONS": os.environ.get("NODE_OPTIONS", "").replace(" " + PRELOAD, "").replace(PRELOAD, ""),
        "PYTHONPATH": os.environ.get("PYTHONPATH", "").replace(HOOKS + ":", "").replace(HOOKS + "/", ""),
        "PATH": ":".join(without_shims(os.environ.get("PATH", ""))),
        "HARNESS_HOOKS": "",
        "HARNESS_MARKS": "",
    }
    taken = {name: os.environ.pop(name) for name in theirs if os.environ.get(name)}
    os.environ.update({name: value for name, value in theirs.items() if value})
    return taken
