"""Why the program failed. Each diagnosis is chosen by the words that the error opens with."""

import re
from collections.abc import Callable

from engine.explain.diagnoses import gradients, history_of_saved, overlap, shapes, views, weak_references
from engine.explain.diagnoses.failure import Failure
from engine.explain.history import History
from engine.explain.problem import Problem
from engine.tracer.events import Operation, Raised

Diagnosis = Callable[[Failure], Problem | None]

_DIAGNOSES: list[tuple[str, Diagnosis]] = [
    (r"view size is not compatible", views.impossible_view),
    (r"shape '.*' is invalid for input|cannot reshape array of size", views.element_count),
    (r"transpose\(\) (received|missing|takes)", views.transpose_without_dims),
    (r"At least one stride in the given numpy", views.negative_strides),
    (r"step must be greater than zero", views.negative_step),
    (r"The expanded size of the tensor|expand\(.*the number of sizes", shapes.expansion),
    (
        r"The size of tensor a|output with shape|shape mismatch: value|operands could not be broadcast"
        r"|non-broadcastable output|could not broadcast input",
        shapes.broadcasting,
    ),
    (
        r"mat1 and mat2 shapes|size mismatch, got|Expected size for first two|inconsistent tensor size"
        r"|matmul: Input operand \d has a mismatch|shapes .* not aligned",
        shapes.product,
    ),
    (
        r"Sizes of tensors must match|Tensors must have same number|stack expects each tensor|all the input array"
        r"|all input arrays must have",
        shapes.joining,
    ),
    (r"unsupported operation: more than one|(assignment destination|output array) is read-only", overlap.shared_cells),
    (r"unsupported operation: some elements", overlap.source_overlaps_target),
    (r"one of the variables needed for gradient", history_of_saved.changed_in_place),
    (r"Trying to backward through the graph", history_of_saved.second_backward),
    (r"a (view of a )?leaf Variable that requires grad", gradients.leaf_in_place),
    (r"grad can be implicitly created only for scalar", gradients.not_a_scalar),
    (r"element \d+ of tensors does not require grad", gradients.no_graph),
    (r"Can't call numpy\(\) on Tensor|can't convert \S+ device type tensor", gradients.tracked_numpy),
    (r".*'NoneType'", gradients.grad_is_none),
    (r".*'NoneType'|weakly-referenced object no longer exists", weak_references.dead_reference),
]
_COMPILED = [(re.compile(pattern), diagnosis) for pattern, diagnosis in _DIAGNOSES]


def diagnose(history: History, error_type: str, text: str) -> Problem | None:
    (raised,) = history.all(Raised)
    last = history.all(Operation)[-1:]
    failed = last[0] if last and last[0].effect == "failed" and last[0].at.statement == raised.at.statement else None
    failure = Failure(history, raised, failed, error_type, text)
    candidates = (diagnosis(failure) for pattern, diagnosis in _COMPILED if pattern.match(text))
    return next(filter(None, candidates), None)
