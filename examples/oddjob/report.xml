<?xml version="1.0" encoding="UTF-8"?>
<!--
  A report that is due at 10:00 on working days. Started before 17:00, it runs at once.
  After a failure it is tried again at 10:15, 10:30 and so on, until 17:00.
-->
<ojschedule name="report" job="${report}">
  <schedule>
    <dayofweek from="mon" to="fri">
      <time from="10:00" to="17:00"/>
    </dayofweek>
  </schedule>
  <retry>
    <interval interval="00:15"/>
  </retry>
</ojschedule>
