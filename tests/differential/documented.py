"""Recognises the differences that docs/differences.md lists. They are counted, but do not fail the short run."""

import re

NEURAL = r"functional\.|conv|(batch|layer|group|instance|rms)_norm|[pcs]r?elu|pool"

DOCUMENTED = (
    # What differs, and what the program must hold for that to be expected.
    (r"(strides|parts|storage bytes|base|offset|shares storage with) of grads2", NEURAL),
    (r"values of", rf"(?s)float\('-?(nan|inf)'\).*({NEURAL})"),
    (r".* of grads|error", r"(?s)group_norm.*create_graph=True"),
    (r"storage bytes", r"conv_transpose3d"),
)


def is_documented(difference):
    """Ask this of a minimised difference, which holds no line that has nothing to do with it."""
    program = "\n".join(difference.lines)
    return any(re.match(what, difference.what) and re.search(cause, program) for what, cause in DOCUMENTED)
