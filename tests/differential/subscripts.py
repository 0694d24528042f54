"""Random subscripts, for reading and writing. Indexing is syntax, so no declaration describes it."""

from tests.differential.drawing import Code


def _slice(draw, size):
    start, stop = (draw.choice("", "", draw.integer(-size - 1, size + 1)) for _ in range(2))
    return Code(f"{start}:{stop}{draw.choice('', '', ':2')}")


def subscript(draw):
    """The items of an index into `draw.x`: slices, integers, None, an ellipsis, lists, index tensors and masks."""
    items, dim, count = [], 0, draw.integer(1, 3)
    last = draw.integer(0, len(draw.shape))
    while dim < last:
        size = draw.shape[dim]
        kind = draw.choice("slice", "slice", "slice", "integer", "integer", "new", "list", "tensor", "mask", "ellipsis")
        if kind == "new":
            items.append(None)
        elif kind == "ellipsis" and Code("...") not in items:
            items.append(Code("..."))
            dim, last = draw.integer(dim, len(draw.shape)), len(draw.shape)
        elif kind == "mask":
            covered = draw.shape[dim : draw.integer(dim + 1, last)]
            items.append(draw.tensor(covered, "bool"))
            dim += len(covered)
        else:
            if kind == "tensor":
                items.append(draw.indices(draw.choice([count], [count], [2, 1], []), size))
            elif kind == "list":
                items.append([draw.integer(-size, size - 1) for _ in range(count)])
            else:
                items.append(draw.integer(-size, size - 1) if kind == "integer" else _slice(draw, size))
            dim += 1
    return items or [Code("...")]
