"""Whole programs about graphs, lifetimes and shared memory, run through a server and compared with PyTorch's record."""

import sys
from pathlib import Path

import pytest

from tests.conformance.check import differences, load

CASES = list(load(Path(__file__).with_name("cases")))


@pytest.mark.parametrize("case", CASES, ids=[case.name for case in CASES])
def test_a_program_does_what_it_did_in_pytorch(run, case):
    if sys.version_info >= (3, 12) and "OrderedDict([" in case.expected["stdout"]:
        pytest.skip("recorded on 3.11, which prints an OrderedDict differently")
    assert list(differences(run(case.code), case.expected)) == []
