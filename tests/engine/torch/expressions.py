"""One-line programs with PyTorch's answers. `python -m tests.engine.torch.expressions` records the answers anew."""

import ast
import copy
import re
import warnings
import weakref
from pathlib import Path

import numpy as np

RECORD = Path(__file__).with_name("expressions.txt")
SETUP = """
x = torch.arange(6.0).view(2, 3)
i = torch.arange(24).view(2, 3, 4)
w = torch.tensor([[1.0, 2, 3], [4, 5, 6]], requires_grad=True)
s = torch.tensor(2.0)
T = torch.tensor
"""


def recorded():
    """Pairs of a program and its answer, which is the indented line after it."""
    lines = RECORD.read_text(encoding="utf-8").splitlines()
    return list(zip(lines[::2], map(str.strip, lines[1::2]), strict=True))


def described(torch, value):
    if isinstance(value, torch.Tensor):
        view = " view" if value._base is not None else ""
        return f"{value!r} strides {value.stride()} offset {value.storage_offset()} version {value._version}{view}"
    if type(value) in (tuple, list):
        return "[" + " | ".join(described(torch, item) for item in value) + "]"
    return repr(value)


def answer(torch, source):
    """The value of the last expression, or the type and first five words of the error."""
    names = {"torch": torch, "nn": torch.nn, "np": np, "copy": copy, "weakref": weakref}
    exec(SETUP, names)
    *statements, last = ast.parse(source).body
    try:
        with warnings.catch_warnings(action="ignore"):
            exec(compile(ast.Module(statements, []), "<program>", "exec"), names)
            run = eval if isinstance(last, ast.Expr) else exec
            text = described(torch, run(ast.unparse(last), names))
    except Exception as error:
        text = " ".join([f"{type(error).__name__}:", *str(error).split()[:5]])
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_printoptions(profile="default")
    return re.sub("0x[0-9a-f]+", "0x", text).replace("\n", "\\n").strip()


if __name__ == "__main__":
    import torch

    sources = [line for line in RECORD.read_text(encoding="utf-8").splitlines() if not line.startswith(" ")]
    RECORD.write_text("".join(f"{source}\n    {answer(torch, source)}\n" for source in sources), encoding="utf-8")
