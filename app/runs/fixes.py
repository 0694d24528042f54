"""Tries the fixes that a worker proposes, and keeps those that work."""

import asyncio
import enum
from collections import Counter
from collections.abc import Callable, Coroutine
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple, Self

from app.runs.reply import Candidate, End, Problem, ReportedError
from engine.message import message

MAX_OFFERED = 3
MAX_TRIALS = 16

Trial = Callable[[str], Coroutine[Any, Any, End | None]]
"""Runs a program to its end, or gives None if it could not be run."""


class Verdict(enum.IntEnum):
    """Best first."""

    CLEAN = 0
    MENDS_ITS_OWN = 1
    """The program's other problems remain."""
    GETS_FURTHER = 2
    """It passes the error, and meets a problem that the error had hidden."""
    FAILS = 3


class Edit(NamedTuple):
    first_line: int
    growth: int
    """In lines."""

    @classmethod
    def between(cls, before: str, after: str) -> Self:
        old, new = before.split("\n"), after.split("\n")
        changed = (number for number, (line, other) in enumerate(zip_longest(old, new), 1) if line != other)
        return cls(next(changed, 1), len(new) - len(old))


async def keep_working_fixes(end: End, code: str, trial: Trial, seconds: float) -> None:
    """Replace each problem's candidates with the best of those that proved themselves within `seconds`."""
    error = end.get("error")
    problems: list[Problem] = [*([error] if error else []), *end.get("findings", ())]
    # Every problem's first choice is tried before any second choice.
    ranked = chain.from_iterable(zip_longest(*(problem.get("fixes", ()) for problem in problems)))
    programs = dict.fromkeys(fix["code"] for fix in ranked if fix is not None and fix["code"] != code)
    outcomes = await _try_all(list(islice(programs, MAX_TRIALS)), trial, seconds)
    for problem in problems:
        problem["fixes"] = _best(problem, end, code, outcomes)


async def _try_all(programs: list[str], trial: Trial, seconds: float) -> dict[str, End]:
    if not programs or not seconds:
        return {}
    trials = {program: asyncio.create_task(trial(program)) for program in programs}
    try:
        done, _ = await asyncio.wait(trials.values(), timeout=seconds)
    finally:
        for task in trials.values():
            task.cancel()
    return {program: end for program, task in trials.items() if task in done and (end := task.result()) is not None}


def _best(problem: Problem, before: End, code: str, outcomes: dict[str, End]) -> list[Candidate]:
    judged: dict[str, tuple[Verdict, Candidate]] = {}
    for fix in problem.get("fixes", ()):
        if fix["code"] in outcomes:
            verdict = judge(problem, before, outcomes[fix["code"]], Edit.between(code, fix["code"]))
            judged.setdefault(fix["code"], (verdict, fix))
    best = min((verdict for verdict, _ in judged.values()), default=Verdict.FAILS)
    fixes = [fix for verdict, fix in judged.values() if verdict == best]
    if best == Verdict.FAILS:
        return []
    if best == Verdict.GETS_FURTHER:
        label = message("service.fix_gets_further", label=fixes[0]["label"])
        return [{"label": label, "code": fixes[0]["code"]}]
    return fixes[:MAX_OFFERED]


def judge(problem: Problem, before: End, after: End, edit: Edit) -> Verdict:
    """Lines may shift, so findings are compared by code and count, and errors by what they say."""
    old_error, new_error = before.get("error"), after.get("error")
    old, new = (Counter(finding["code"] for finding in end.get("findings", ())) for end in (before, after))
    if new_error is None and not new:
        return Verdict.CLEAN
    if problem is not old_error:
        own = next(finding["code"] for finding in before["findings"] if finding is problem)
        unharmed = new_error is None or (old_error is not None and _same_error(old_error, new_error, edit))
        return Verdict.MENDS_ITS_OWN if new[own] < old[own] and new <= old and unharmed else Verdict.FAILS

    assert old_error is not None
    if new_error is None and new <= old:
        return Verdict.MENDS_ITS_OWN
    if old_error["line"] is None or (new_error is not None and new_error["kind"] == "limit"):
        return Verdict.FAILS
    # A program that fails has no findings, so those outside the lines from the edit to the error are not the fix's.
    passed = old_error["line"] + max(edit.growth, 0)
    touched = range(min(edit.first_line, old_error["line"]), passed + 1)
    caused = Counter(finding["code"] for finding in after.get("findings", ()) if finding["line"] in touched)
    hidden = caused <= old and (new_error is None or (new_error["line"] or 0) > passed)
    return Verdict.GETS_FURTHER if hidden else Verdict.FAILS


def _same_error(old: ReportedError, new: ReportedError, edit: Edit) -> bool:
    moved = abs((new["line"] or 0) - (old["line"] or 0))
    return moved <= abs(edit.growth) and (old["type"], old["message"]) == (new["type"], new["message"])
