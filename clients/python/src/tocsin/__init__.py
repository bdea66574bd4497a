"""Python functions as the jobs of a Tocsin server, and a client for its API."""

from ._client import Client
from ._errors import (
    ApiError,
    Cancelled,
    CancelReason,
    Fault,
    Permanent,
    TocsinError,
    Unreachable,
    WaitTimeout,
)
from ._records import AttemptRecord, RunRecord, RunState, Trigger
from ._run import Run
from ._version import __version__
from ._worker import Worker

__all__ = [
    "ApiError",
    "AttemptRecord",
    "CancelReason",
    "Cancelled",
    "Client",
    "Fault",
    "Permanent",
    "Run",
    "RunRecord",
    "RunState",
    "TocsinError",
    "Trigger",
    "Unreachable",
    "WaitTimeout",
    "Worker",
    "__version__",
]
