"""The long run: `python -m tests.differential --programs 20000`. Prints each difference as a short program."""

import argparse
import sys
from collections import Counter
from random import Random

import torch

from tests.differential.programs import run_chain, run_single, sampled_operators
from tests.differential.twins import Difference, OracleFault, Refused, minimised


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("--programs", type=int, default=2000, help="how many to run, or how many for each --operator")
    parser.add_argument("--seed", type=int, default=0, help="that of the first program; the rest count up")
    parser.add_argument("--operator", nargs="+", default=[], help="run programs of just this operator, not chains")
    options = parser.parse_args()
    torch.set_num_threads(1)
    chosen = [operator for operator in sampled_operators() if operator.name in options.operator]
    if unknown := set(options.operator) - {operator.name for operator in chosen}:
        parser.error(f"no such operator: {', '.join(sorted(unknown))}")
    outcomes = Counter()
    for operator in chosen or [None]:
        for seed in range(options.seed, options.seed + options.programs):
            try:
                run_chain(Random(seed)) if operator is None else run_single(Random(seed), operator)
                outcomes["agreed"] += 1
            except Refused:
                outcomes["unsupported"] += 1
            except OracleFault:
                outcomes["met a fault of PyTorch's"] += 1
            except Difference as difference:
                outcomes["differed"] += 1
                print(f"# seed {seed}\n{minimised(difference)}\n", flush=True)
    print(
        ", ".join(
            f"{outcomes[outcome]} {outcome}"
            for outcome in ("agreed", "differed", "unsupported", "met a fault of PyTorch's")
        )
    )
    return bool(outcomes["differed"])


sys.exit(main())
