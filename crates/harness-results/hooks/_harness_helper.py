"""The sitecustomize of a Python process that a test starts while its activities are reported."""

import contextlib
import os
import sys

FOLDER = os.path.dirname(__file__)

sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
ours = sys.modules.pop(__name__)
with contextlib.suppress(ImportError):
    __import__(__name__)
sys.modules.setdefault(__name__, ours)

if "_harness_study" not in sys.modules:
    study = sys.modules["_harness_study"] = type(sys)("_harness_study")
    study.__file__ = os.path.dirname(FOLDER) + "/_harness_study.py"
    with contextlib.suppress(Exception), open(study.__file__, "rb") as source:
        exec(compile(source.read(), study.__file__, "exec"), vars(study))
