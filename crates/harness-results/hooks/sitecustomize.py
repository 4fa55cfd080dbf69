"""Every Python process of the command loads this. It waits for pytest, and hands over to the real sitecustomize."""

import os
import sys

HOOKS = os.path.dirname(__file__)
PLUGIN = "_harness_pytest"


def load(name: str) -> bool:
    """Loads a module from the hooks' folder, which is not on the path."""
    module = sys.modules[name] = type(sys)(name)
    module.__file__ = os.path.join(HOOKS, name + ".py")
    try:
        with open(module.__file__, "rb") as source:
            exec(compile(source.read(), module.__file__, "exec"), vars(module))
    except Exception:  # noqa: BLE001 (a program that we cannot hook runs as it would without us)
        del sys.modules[name]
        return False
    return True


class PytestWatch:
    """An import finder that finds nothing, and adds our plugin to pytest's own once they are listed.

    PYTEST_PLUGINS would stop a run whose script replaces PYTHONPATH; this way such a run only goes unreported.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if not name.startswith("_pytest."):
            return
        config = sys.modules.get("_pytest.config")
        if config is None or not hasattr(config, "default_plugins"):
            return
        # A new list, since the import under way is walking the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        if load(PLUGIN):
            vars(config)["default_plugins"] += (PLUGIN,)


def step_aside() -> None:
    entries = os.environ.get("PYTHONPATH", "").split(":")
    # With a slash, our entry took the place of an empty variable: `$PYTHONPATH:src` would have held the directory.
    was_empty = HOOKS + "/" in entries and len(entries) > 1
    if HOOKS in sys.path:
        at = sys.path.index(HOOKS)
        sys.path[at : at + 1] = [os.getcwd()] if was_empty else []
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


# Under a nested harness the variable names the inner one's folder.
if os.environ.get("HARNESS_HOOKS") == HOOKS:
    sys.meta_path.insert(0, PytestWatch())
    # It is there only in a traced attempt.
    load("_harness_study")
step_aside()
