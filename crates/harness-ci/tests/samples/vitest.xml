<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="13" failures="3" errors="0" time="0.15593735">
    <testsuite name="suite.test.js" timestamp="2027-01-04T17:48:37.381Z"  tests="13" failures="3" errors="0" skipped="3" time="0.15593735">
        <testcase classname="suite.test.js" name="traced &gt; passes" time="0.001291908">
        </testcase>
        <testcase classname="suite.test.js" name="fails" time="0.002302166">
            <failure message="boom" type="Error">
Error: boom
 ❯ exports.boom ../support.cjs:9:9
 ❯ suite.test.js:8:21
            </failure>
        </testcase>
        <testcase classname="suite.test.js" name="is skipped" time="0">
            <skipped/>
        </testcase>
        <testcase classname="suite.test.js" name="nests a runner" time="0.146682568">
        </testcase>
        <testcase classname="suite.test.js" name="twin" time="0.00034181">
        </testcase>
        <testcase classname="suite.test.js" name="twin" time="0.000711762">
            <failure message="boom" type="Error">
Error: boom
 ❯ exports.boom ../support.cjs:9:9
 ❯ suite.test.js:12:20
            </failure>
        </testcase>
        <testcase classname="suite.test.js" name="is flaky" time="0.000575779">
        </testcase>
        <testcase classname="suite.test.js" name="fakes the clock" time="0.001093222">
        </testcase>
        <testcase classname="suite.test.js" name="skips itself" time="0.000299156">
            <skipped/>
        </testcase>
        <testcase classname="suite.test.js" name="together &gt; waits" time="0.000210293">
        </testcase>
        <testcase classname="suite.test.js" name="together &gt; releases" time="0.000143454">
        </testcase>
        <testcase classname="suite.test.js" name="hooked &gt; never runs" time="0">
            <skipped/>
        </testcase>
        <testcase classname="suite.test.js" name="hooked" time="0.00071691">
            <failure message="boom" type="Error">
Error: boom
 ❯ exports.boom ../support.cjs:9:9
 ❯ suite.test.js:23:19
            </failure>
        </testcase>
    </testsuite>
</testsuites>
