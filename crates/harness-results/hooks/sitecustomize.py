"""Every Python process of the command loads this. It waits for pytest, and hands over to the real sitecustomize."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

HOOKS = os.path.dirname(__file__)
PLUGIN = "_harness_pytest"
ENVIRONMENT = "_harness_environment"


def load(name: str) -> bool:
    """Loads a module from the hooks' folder, which is not on the path."""
    if name in sys.modules:
        return True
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

    PYTEST_PLUGINS would stop a run that has lost our PYTHONPATH; this way such a run only goes unreported.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if not name.startswith("_pytest."):
            return
        config = sys.modules.get("_pytest.config")
        if config is None or not hasattr(config, "default_plugins"):
            return
        # A new list, since the import under way is walking the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        if load(ENVIRONMENT) and load(PLUGIN):
            vars(config)["default_plugins"] += (PLUGIN,)


class SubprocessWatch:
    """An import finder that has `subprocess`, if it is ever imported, pass our variables on."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name != "subprocess":
            return None
        sys.meta_path = [finder for finder in sys.meta_path if not isinstance(finder, SubprocessWatch)]
        spec = next(filter(None, (finder.find_spec(name, None) for finder in sys.meta_path)), None)
        loader = spec.loader if spec else None
        # A loader that is a class serves many modules, as in a frozen program.
        if loader is None or isinstance(loader, type):
            return spec

        def exec_module(module: "ModuleType") -> None:
            del vars(loader)["exec_module"]
            loader.exec_module(module)
            if load(ENVIRONMENT):
                sys.modules[ENVIRONMENT].restore_in_children(module)

        vars(loader)["exec_module"] = exec_module
        return spec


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


# Under a nested harness the variable names the inner one's folder. Some task runners pass on PYTHONPATH alone.
if os.environ.setdefault("HARNESS_HOOKS", HOOKS) == HOOKS:
    sys.meta_path[:0] = [PytestWatch(), SubprocessWatch()]  # type: ignore[list-item]
    if "subprocess" in sys.modules and load(ENVIRONMENT):
        sys.modules[ENVIRONMENT].restore_in_children(sys.modules["subprocess"])
    # It is there only in a traced attempt.
    load("_harness_study")
step_aside()
