"""All that is known about the moment at which the program failed."""

import ast
from dataclasses import dataclass
from typing import Any

from engine.explain.history import History
from engine.explain.problem import Problem, problem
from engine.explain.syntax import operands
from engine.message import Message, message
from engine.tracer.events import Operation, Raised, TensorFacts


@dataclass(frozen=True)
class Failure:
    history: History
    raised: Raised
    operation: Operation | None
    """The operator that raised, if one did."""
    type: str
    text: str

    @property
    def node(self) -> ast.AST | None:
        return self.history.expression(self.raised)

    @property
    def statement(self) -> ast.stmt | None:
        return self.history.syntax.statement(self.raised.at)

    @property
    def inputs(self) -> list[TensorFacts]:
        return self.operation.inputs if self.operation else []

    @property
    def operands(self) -> list[ast.expr]:
        """For `x[i] = y`, these are `x[i]` and `y`."""
        node, statement = self.node, self.statement
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store) and isinstance(statement, ast.Assign):
            return [node, statement.value]
        given = operands(node, self.operation.name if self.operation else None)
        is_reflected = isinstance(node, ast.BinOp) and len(self.inputs) == 1 and isinstance(node.left, ast.Constant)
        return given[::-1] if is_reflected else given

    def name(self, index: int = 0) -> str:
        return self.history.text(self.operands[index] if index < len(self.operands) else None)

    def maker(self, tensor: TensorFacts) -> Operation | None:
        return self.history.maker(tensor, self.operation or self.raised)

    def origin(self, tensor: TensorFacts, name: str) -> Message:
        """A sentence on where a tensor got its shape, unless that was this very line."""
        maker = self.maker(tensor)
        if maker is None or maker.at.line == self.raised.at.line:
            return message("explain.nothing")
        return message("explain.shape_from", name=name, line=maker.at.line)

    def problem(self, code: str, variant: str = "text", /, **values: Any) -> Problem:
        """It points at the operands, and at the lines that made them."""
        found = problem(code, self.raised.at, variant, **values)
        found.objects = [tensor.id for tensor in self.inputs[:4]]
        found.lines = [maker.at.line for maker in map(self.maker, self.inputs[:4]) if maker]
        return found
