"""Long sets of names, written as plain text."""


def name_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
