"""Keeps what was typed in a transcript of Python's or IPython's prompt, and drops what was printed."""

import re
from dataclasses import replace

from engine.tracer.pasted.lines import Line
from engine.tracer.pasted.output import is_output, is_prose, is_value
from engine.tracer.pasted.scanner import Scanner, starts_in_string

_PROMPT = re.compile(r"\s*+(?:(?P<python>>>>)|In\s?\[[\d\s*]*+\]:)\s?")
_PYTHON_DOTS = re.compile(r"\s*+(?:\.\.\.|…)(?:\s|$)")
_IPYTHON_DOTS = re.compile(r"\s*+(?:\.{3,}+|…):\s?")
_RESULT = re.compile(r"\s*+Out\s?\[[\d\s]*+\]:")
_TYPO = re.compile(r"\s*+(?:Syntax|Indentation)Error\b")
_BANNER = re.compile(r"I?Python \d|Type [\"']|Tip: ")


def strip_prompts(lines: list[Line]) -> list[Line]:
    in_string = starts_in_string(lines)
    prompts = [(index, prompt) for index, line in enumerate(lines) if (prompt := _PROMPT.match(line.text))]
    while prompts and in_string[prompts[-1][0]]:
        prompts.pop()
    first = next((place for place, (index, _) in enumerate(prompts) if not in_string[index]), None)
    if first is None:
        return lines
    prompts = prompts[first:]
    kept = _without_prose(lines[: prompts[0][0]])
    ends = [index for index, _ in prompts[1:]] + [len(lines)]

    # Some blogs write a plain program, and mark its *output* with `>>>`.
    marks_output = any(not line.is_blank for line in kept) and all(
        prompt["python"] and (is_value(typed := lines[index].text[prompt.end() :]) or not typed.strip())
        for index, prompt in prompts
    )
    scanner = Scanner()
    for (start, prompt), end in zip(prompts, ends, strict=True):
        entry = lines[start:end]
        if marks_output:
            kept += _without_marked_output(entry)
        elif any(_TYPO.match(line.text) for line in entry[1:]) and end < len(lines):
            kept += [line.dropped("output") for line in entry]  # It never ran, and the session went on.
        elif prompt["python"]:
            kept += [replace(line, prompt="python") for line in _typed(entry, prompt.end(), _PYTHON_DOTS, scanner)]
        else:
            is_notebook = not entry[0].text[prompt.end() :].strip()
            cell = _notebook_cell(entry) if is_notebook else _typed(entry, prompt.end(), _IPYTHON_DOTS, Scanner())
            kept += [replace(cell[0], prompt="cell"), *cell[1:]]
    return kept


def _without_prose(lines: list[Line]) -> list[Line]:
    """Before the first prompt may stand code, a banner or a heading."""
    scanner = Scanner()
    kept = []
    for line in lines:
        if not scanner.in_statement and (_BANNER.match(line.text) or is_prose(line.text)):
            line = line.dropped("output")
        scanner.feed(line.text)
        kept.append(line)
    return kept


def _typed(entry: list[Line], width: int, dots: re.Pattern[str], scanner: Scanner) -> list[Line]:
    """One prompt's lines. Documentation often leaves out the dots, or repeats `>>>` in their place."""
    typed = [entry[0].cut(width, "prompt")]
    scanner.feed(typed[0].text)
    in_block = scanner.opens_block
    has_dots = False
    for line in entry[1:]:
        if continuation := dots.match(line.text):
            has_dots = True
            line = line.cut(continuation.end(), "prompt")
        elif has_dots and not scanner.in_statement:
            break
        elif len(line.margin) >= width and (dots is _IPYTHON_DOTS or scanner.in_statement or in_block):
            is_aligned = dots is _IPYTHON_DOTS or len(line.margin) > width
            if not scanner.in_statement and is_output(line.text):
                break
            line = line.cut(width if is_aligned else 0, "prompt")
        elif not scanner.in_statement and not (in_block and line.margin and not is_output(line.text)):
            break
        scanner.feed(line.text)
        typed.append(line)
    return typed + [line.dropped("output") for line in entry[len(typed) :]]


def _notebook_cell(entry: list[Line]) -> list[Line]:
    """A notebook's page has the prompt on a line of its own, and nothing marks where printed text begins."""
    scanner = Scanner()
    cell = [entry[0].dropped("prompt")]
    for line in entry[1:]:
        if dots := _IPYTHON_DOTS.match(line.text):
            line = line.cut(dots.end(), "prompt")
        elif not scanner.in_statement and not line.margin and (_RESULT.match(line.text) or is_output(line.text)):
            break
        scanner.feed(line.text)
        cell.append(line)
    return cell + [line.dropped("output") for line in entry[len(cell) :]]


def _without_marked_output(entry: list[Line]) -> list[Line]:
    scanner = Scanner()
    count = 0
    for line in entry:
        if count and not scanner.in_statement and not is_value(line.text):
            break
        scanner.feed(line.text)
        count += 1
    return [line.dropped("output") for line in entry[:count]] + entry[count:]
