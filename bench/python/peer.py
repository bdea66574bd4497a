"""APScheduler, as the server's benchmark drives it.

The one optional argument is an SQLite file for the jobs. Each line of input is
`[method, arguments]` in JSON, and gets one line of JSON back.
"""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from queue import SimpleQueue

from apscheduler.events import EVENT_JOB_EXECUTED, JobExecutionEvent
from apscheduler.schedulers.background import BackgroundScheduler

EPOCH = datetime.fromtimestamp(0, UTC)
MILLISECOND = timedelta(milliseconds=1)


def run_command(command: list[str]) -> str:
    return subprocess.check_output(command, text=True)


class Peer:
    """A scheduler with the default pool of ten threads, which skips no occurrence."""

    def __init__(self, database: str | None) -> None:
        self.finished: SimpleQueue[JobExecutionEvent] = SimpleQueue()
        self.scheduler = BackgroundScheduler(
            timezone=UTC,
            job_defaults={
                "coalesce": False,
                "max_instances": 1000,
                "misfire_grace_time": None,
            },
        )
        if database:
            self.scheduler.add_jobstore("sqlalchemy", url=f"sqlite:///{database}")
        self.scheduler.add_listener(self.finished.put, EVENT_JOB_EXECUTED)
        self.scheduler.start()

    def add_idle_jobs(self, count: int) -> int:
        """Add jobs for 29 February, and return how many the scheduler holds."""
        for n in range(count):
            self.scheduler.add_job(
                run_command,
                "cron",
                args=[["./report.sh", "--number", str(n)]],
                month=2,
                day=29,
                hour=n // 60 % 24,
                minute=n % 60,
            )
        return len(self.scheduler.get_jobs())

    def add_commands(
        self, count: int, command: list[str], first_ms: int, period_ms: int, rounds: int
    ) -> None:
        """Add or replace `count` jobs that are due together, `rounds` times."""
        first = EPOCH + first_ms * MILLISECOND
        period = period_ms * MILLISECOND
        for n in range(count):
            self.scheduler.add_job(
                run_command,
                "interval",
                id=f"job-{n}",
                replace_existing=True,
                args=[command],
                seconds=period.total_seconds(),
                start_date=first,
                end_date=first + period * (rounds - 0.5),
            )

    def outputs(self, count: int) -> list[tuple[int, str]]:
        """Wait for `count` runs, and return when each was due and what it printed."""
        events = [self.finished.get(timeout=30) for _ in range(count)]
        return [
            (round((event.scheduled_run_time - EPOCH) / MILLISECOND), event.retval)
            for event in events
        ]


def main() -> None:
    peer = Peer(sys.argv[1] if len(sys.argv) > 1 else None)
    print(json.dumps("ready"), flush=True)
    for line in sys.stdin:
        method, arguments = json.loads(line)
        print(json.dumps(getattr(peer, method)(**arguments)), flush=True)


if __name__ == "__main__":
    main()
