"""What the program prints, and what Python would print about it."""

import io
import sys
import warnings
from collections.abc import Callable
from typing import Any

from engine.message import Message, message

_NOTE_LENGTH = 300


class TextStream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, receive: Callable[[str], None]) -> None:
        self._receive = receive

    def writable(self) -> bool:
        return True

    def write(self, text: str, /) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        self._receive(text)
        return len(text)


def printable(text: str) -> str:
    """A Python string can hold half a surrogate pair; JSON cannot."""
    return str.encode(text, errors="replace").decode()


def divert_diagnostics(note: Callable[[Message], None]) -> None:
    """Warnings, standard error and exceptions in finalisers are no part of the output. They become notes."""

    def remark(text: str) -> str:
        return printable(text.strip()[:_NOTE_LENGTH])

    def on_stderr(text: str) -> None:
        if text.strip():
            note(message("captions.note.stderr", text=remark(text)))

    def on_warning(*details: Any, **_: Any) -> None:
        warning, category = details[:2]
        note(message("captions.note.warning", type=category.__name__, text=remark(str(warning))))

    def on_unraisable(details: Any) -> None:
        note(message("captions.note.ignored", type=details.exc_type.__name__, text=remark(str(details.exc_value))))

    sys.stderr = TextStream(on_stderr)
    warnings.showwarning = on_warning
    sys.unraisablehook = on_unraisable
