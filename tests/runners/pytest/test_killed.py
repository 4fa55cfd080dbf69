import os
import signal


def test_fails():
    raise RuntimeError("boom")


def test_is_cut_short():
    os.killpg(0, signal.SIGKILL)
