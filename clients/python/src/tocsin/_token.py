"""The token in the environment."""

import os

_VARIABLE = "TOCSIN_TOKEN"
_hidden: str | None = None


def default() -> str | None:
    return os.environ.get(_VARIABLE) or _hidden


def hide() -> None:
    """Keeps the token from child processes. This process's clients and workers still find it."""
    global _hidden
    _hidden = default()
    os.environ.pop(_VARIABLE, None)
