"""Events and source in; diagnoses, findings and candidate fixes out."""

from typing import Any


def explain(*args: Any) -> list[dict[str, Any]]:
    return []
