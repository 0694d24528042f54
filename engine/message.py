"""What the engine has to say, as a catalogue key with values. The app words it in the reader's language."""

from typing import Any, TypedDict


class Message(TypedDict):
    key: str
    args: dict[str, Any]


def message(key: str, /, **args: Any) -> Message:
    """A value is text, a number, another message, or a list of these."""
    return {"key": key, "args": args}
