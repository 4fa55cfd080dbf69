<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="0">
  <testsuite name="shop.Cart" tests="0">
    <testcase classname="shop.Cart" name="adds café" time="0.25"/>
    <testcase classname="shop.Cart" name="totals" time="1.5">
      <failure message="1 &lt; 2">at Cart.total
at Main &amp; <![CDATA[<init>]]></failure>
      <system-out>noise</system-out>
    </testcase>
    <testcase classname="shop.Cart" name="later"><skipped/></testcase>
    <testcase classname="shop.Cart" name="wobbles"><flakyFailure message="timed out"/></testcase>
    <testsuite name="empty">
      <testcase classname="shop.Cart" name="totals"><error message="no items"/></testcase>
    </testsuite>
  </testsuite>
</testsuites>
