"""The program's real heap, observed between steps without being touched."""
