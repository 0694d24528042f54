"""Lessons: Markdown beside a runnable program, read from `content/`."""
