"""All the modules, gathered from their files and named as PyTorch prints them."""

from engine.torch.nn.modules import (
    activation,
    attention,
    batchnorm,
    container,
    conv,
    lazy,
    linear,
    loss,
    module,
    normalization,
    pooling,
    reshaping,
    rnn,
    transformer,
)

_FILED_ELSEWHERE = {
    "activation": ("Multihead",),
    "batchnorm": ("LazyBatch",),
    "conv": ("LazyConv",),
    "distance": ("CosineSimilarity", "Pairwise"),
    "dropout": ("Dropout",),
    "flatten": ("Flatten", "Unflatten"),
    "fold": ("Fold", "Unfold"),
    "instancenorm": ("Instance",),
    "linear": ("LazyLinear",),
    "padding": ("Constant", "Zero", "Reflection", "Replication", "Circular"),
    "pixelshuffle": ("Pixel",),
    "sparse": ("Embedding",),
    "upsampling": ("Upsampl",),
}
"""PyTorch's files for the classes, by how their names start, that are in another file here."""

CLASSES: dict[str, type] = {
    name: value
    for source in (
        activation,
        attention,
        batchnorm,
        container,
        conv,
        lazy,
        linear,
        loss,
        module,
        normalization,
        pooling,
        reshaping,
        rnn,
        transformer,
    )
    for name, value in vars(source).items()
    if isinstance(value, type) and value.__module__ == source.__name__
}
for _name, _class in CLASSES.items():
    _files = (file for file, starts in _FILED_ELSEWHERE.items() if _name.startswith(starts))
    _class.__module__ = f"torch.nn.modules.{next(_files, _class.__module__.rpartition('.')[2])}"
globals().update(CLASSES)
