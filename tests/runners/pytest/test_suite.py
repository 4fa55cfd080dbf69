import os
import subprocess
import sys

import pytest

tries = []


def trace(word):
    with open(os.environ["TRACE"], "a") as file:
        print(word, file=file)


@pytest.fixture
def traced():
    trace("before")
    yield
    trace("after")


@pytest.fixture
def hooked():
    yield
    raise RuntimeError("boom")


class TestTraced:
    def test_passes(self, traced):
        trace("body")


def test_fails():
    raise RuntimeError("boom")


@pytest.mark.skip
def test_is_skipped():
    pass


@pytest.mark.flaky(reruns=1)
def test_is_flaky():
    tries.append(1)
    assert len(tries) > 1, "boom"


def test_fails_in_teardown(hooked):
    pass


@pytest.mark.parametrize("word", ["a::b"])
def test_takes(word):
    pass


def test_has_a_failing_subtest(subtests):
    with subtests.test():
        raise RuntimeError("boom")


def test_nests_a_runner():
    assert {name for name, value in os.environ.items() if "/hooks" in value} <= {"TRACE", "GOENV"}
    arguments = ["-q", "nested.py"]
    subprocess.run([sys.executable, "-m", "pytest", *arguments], check=True)
    assert pytest.main(arguments) == 0
