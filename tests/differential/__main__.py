"""The long run: `python -m tests.differential --programs 20000`. Prints each difference as a short program."""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from random import Random

import torch

from tests.differential.outcomes import DIFFERED, FAULT, OUTCOMES, outcome_of
from tests.differential.programs import sampled_operators


def run(seed, position):
    operator = None if position is None else sampled_operators()[position]
    outcome, detail = outcome_of(Random(seed), operator)
    return outcome, str(detail) if isinstance(detail, AssertionError) else None


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("--programs", type=int, default=2000, help="how many to run, or how many for each --operator")
    parser.add_argument("--seed", type=int, default=0, help="that of the first program; the rest count up")
    parser.add_argument("--operator", nargs="+", default=[], help="run programs of just this operator, not chains")
    options = parser.parse_args()
    torch.set_num_threads(1)
    names = [operator.name for operator in sampled_operators()]
    if unknown := set(options.operator) - set(names):
        parser.error(f"no such operator: {', '.join(sorted(unknown))}")
    counts, worker = Counter(), None
    for position in [at for at, name in enumerate(names) if name in options.operator] or [None]:
        for seed in range(options.seed, options.seed + options.programs):
            # Some programs crash PyTorch, so they run in a process that can be replaced.
            worker = worker or ProcessPoolExecutor(1, get_context("fork"))
            try:
                outcome, report = worker.submit(run, seed, position).result()
            except BrokenProcessPool:
                outcome, report, worker = FAULT, "# the process died", None
            counts[outcome] += 1
            if report:
                print(f"# seed {seed}: {outcome}\n{report}\n", flush=True)
    print("\n".join(f"{counts[outcome]:6} {outcome}" for outcome in OUTCOMES))
    return bool(counts[DIFFERED])


sys.exit(main())
