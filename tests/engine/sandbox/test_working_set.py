"""A worker has taken most of its page faults before its job arrives."""

import platform
import re
import sys

import pytest

KERNEL = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
FAULTS = """
import resource, torch
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
print(torch.arange(12).view(3, 4).t().contiguous())
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(sys.platform != "linux" or KERNEL < (5, 14), reason="populating pages needs Linux 5.14")
def test_a_small_program_takes_few_page_faults(run):
    assert int(run(FAULTS)["stdout"].split()[-1]) < 200  # about 50, and 400 without
