"""Tries the fixes that a worker proposes, and keeps those that work."""

import asyncio
import enum
from collections import Counter
from collections.abc import Callable, Coroutine
from itertools import chain, islice, zip_longest
from typing import Any

from app.runs.reply import Candidate, End, Problem

MAX_OFFERED = 3
MAX_TRIALS = 16

Trial = Callable[[str], Coroutine[Any, Any, End | None]]
"""Runs a program to its end, or gives None if it could not be run."""


class Verdict(enum.IntEnum):
    """Best first."""

    CLEAN = 0
    MENDS_ITS_OWN = 1
    """The program's other problems remain."""
    FAILS = 2


async def keep_working_fixes(end: End, code: str, trial: Trial, seconds: float) -> None:
    """Replace each problem's candidates with the best of those that proved themselves within `seconds`."""
    error = end.get("error")
    problems: list[Problem] = [*([error] if error else []), *end.get("findings", ())]
    # Every problem's first choice is tried before any second choice.
    ranked = chain.from_iterable(zip_longest(*(problem.get("fixes", ()) for problem in problems)))
    programs = dict.fromkeys(fix["code"] for fix in ranked if fix is not None and fix["code"] != code)
    outcomes = await _try_all(list(islice(programs, MAX_TRIALS)), trial, seconds)
    for problem in problems:
        problem["fixes"] = _best(problem, end, outcomes)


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


def _best(problem: Problem, before: End, outcomes: dict[str, End]) -> list[Candidate]:
    tried = {fix["code"]: fix for fix in reversed(problem.get("fixes", ())) if fix["code"] in outcomes}
    verdicts = {program: judge(problem, before, outcomes[program]) for program in reversed(tried)}
    best = min(verdicts.values(), default=Verdict.FAILS)
    fixes = [tried[program] for program, verdict in verdicts.items() if verdict == best != Verdict.FAILS]
    return fixes[:MAX_OFFERED]


def judge(problem: Problem, before: End, after: End) -> Verdict:
    """Lines may shift, so findings are compared by code and count. A program that fails has no findings."""
    if after.get("error"):
        return Verdict.FAILS
    old, new = (Counter(finding["code"] for finding in end.get("findings", ())) for end in (before, after))
    if not new:
        return Verdict.CLEAN
    own = next((finding["code"] for finding in before.get("findings", ()) if finding is problem), "")
    return Verdict.MENDS_ITS_OWN if new[own] < old[own] and new <= old else Verdict.FAILS
