"""Runs one random program and says how it ended."""

from tests.differential.documented import is_documented
from tests.differential.programs import run_chain, run_single
from tests.differential.twins import Difference, OracleFault, Refused, minimised

OUTCOMES = AGREED, DIFFERED, DOCUMENTED, UNSUPPORTED, FAULT = (
    "agreed",
    "differed",
    "differed as docs/differences.md says",
    "ended as unsupported",
    "met a fault of PyTorch's",
)


def outcome_of(random, operator=None):
    """The outcome of a chain, or of one operator, with the program if it agreed and the difference if it did not."""
    try:
        return AGREED, run_chain(random) if operator is None else run_single(random, operator)
    except Refused:
        return UNSUPPORTED, None
    except OracleFault:
        return FAULT, None
    except Difference as found:
        difference = minimised(found)
        return DOCUMENTED if is_documented(difference) else DIFFERED, difference
