<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="3" skipped="1" tests="9" time="0.354" timestamp="2027-01-04T17:48:42.963764+00:00" ><testcase classname="test_suite.TestTraced" name="test_passes" time="0.005" /><testcase classname="test_suite" name="test_fails" time="0.000"><failure message="RuntimeError: boom">def test_fails():
&gt;       raise RuntimeError("boom")
E       RuntimeError: boom

test_suite.py:34: RuntimeError</failure></testcase><testcase classname="test_suite" name="test_is_skipped" time="0.000"><skipped type="pytest.skip" message="unconditional skip">/home/runner/work/shop/shop/pytest/test_suite.py:37: unconditional skip</skipped></testcase><testcase classname="test_suite" name="test_is_flaky" time="0.000" /><testcase classname="test_suite" name="test_is_flaky" time="0.000" /><testcase classname="test_suite" name="test_fails_in_teardown" time="0.000"><error message="failed on teardown with &quot;RuntimeError: boom&quot;">@pytest.fixture
    def hooked():
        yield
&gt;       raise RuntimeError("boom")
E       RuntimeError: boom

test_suite.py:25: RuntimeError</error></testcase><testcase classname="test_suite" name="test_takes[a::b]" time="0.000" /><testcase classname="test_suite" name="test_has_a_failing_subtest" time="0.002"><failure message="RuntimeError: boom">subtests = &lt;_pytest.subtests.Subtests object at 0x7f795335efd0&gt;

    def test_has_a_failing_subtest(subtests):
        with subtests.test():
&gt;           raise RuntimeError("boom")
E           RuntimeError: boom

test_suite.py:59: RuntimeError</failure><failure message="contains 1 failed subtest">contains 1 failed subtest</failure></testcase><testcase classname="test_suite" name="test_nests_a_runner" time="0.291" /></testsuite></testsuites>