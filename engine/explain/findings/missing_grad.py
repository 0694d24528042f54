"""`.grad` was read from a non-leaf that does not retain it."""

import ast
from collections.abc import Iterator

from engine.explain.history import History, bytes_of
from engine.explain.problem import Problem, fix, problem
from engine.message import message
from engine.tracer.events import BackwardPass, MissingGrad


def missing_grads(history: History) -> Iterator[Problem]:
    for read in {each.at.line: each for each in reversed(history.all(MissingGrad))}.values():
        # An optimizer or `zero_grad` looks at `.grad` too, but not as the program's question.
        if isinstance(history.expression(read), ast.Attribute):
            yield explain_missing_grad(history, read)


def explain_missing_grad(history: History, read: MissingGrad) -> Problem:
    syntax, editor, tensor = history.syntax, history.editor, read.tensor
    node = history.nodes.get(tensor.node)
    owner = getattr(history.expression(read), "value", None)
    name = history.text(owner)
    found = problem(
        "missing_grad", read.at, name=name, node=node.name if node else "grad_fn", line=(node or read).at.line
    )
    found.tab, found.objects, found.lines = "autograd", [tensor.id, tensor.node], [node.at.line] if node else []
    maker = history.maker(tensor, read)
    made, statement = (history.expression(maker), syntax.statement(maker.at)) if maker else (None, None)
    target = syntax.target_of(made)
    if isinstance(made, ast.expr) and statement and maker and target:
        text = history.source.segment(made)
        is_update = f"{history.text(target)}.grad" in text
        # `torch.ones(3, requires_grad=True) * 0.1` and `w = w - 0.1 * w.grad` were meant to give leaves.
        if "requires_grad" in text or "Parameter" in text or is_update:
            suffix = ".detach().requires_grad_()"
            change = message("explain.fix.on_line", code=f"(…){suffix}", line=maker.at.line)
            found.fixes.append(fix(change, message("explain.price.leaf"), *editor.chain(made, suffix)))
    price = message("explain.price.keeps", size=bytes_of(tensor))
    if isinstance(target, ast.Name | ast.Attribute) and statement:
        text = f"{history.source.segment(target)}.retain_grad()"
        change = message("explain.fix.after_line", code=text, line=statement.lineno)
        found.fixes.append(fix(change, price, editor.insert_after(statement, text)))
    elif isinstance(owner, ast.Name | ast.Attribute):
        passes = [each for each in history.all(BackwardPass) if history.order(each) < history.order(read)]
        if before := syntax.statement((passes[-1] if passes else read).at):
            text = f"{history.source.segment(owner)}.retain_grad()"
            change = message("explain.fix.before_line", code=text, line=before.lineno)
            found.fixes.append(fix(change, price, editor.insert_before(before, text)))
    elif isinstance(owner, ast.Subscript) and (attribute := history.expression(read)):
        text = f"{history.source.segment(owner.value)}.grad[{history.source.segment(owner.slice).strip('()')}]"
        found.fixes.append(fix(text, message("explain.price.free"), editor.replace(attribute, text)))
    return found
