"""The worker's clock, and instants as the server writes them."""

import re
import sys
import time
from datetime import datetime, timezone


def clock() -> float:
    """Seconds on a clock that is never set, and that counts a suspend."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    elif sys.platform == "darwin":
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    else:
        return time.monotonic()


def parse_instant(text: str) -> datetime:
    # Python 3.10 reads neither `Z` nor a fraction of other than three or six digits.
    text = re.sub(r"\.(\d+)", lambda found: f".{found[1]:0<6.6}", text)
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def format_instant(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat()
