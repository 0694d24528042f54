"""Everything that runs inside a worker: tensors, autograd, the tracer and the sandbox around them."""
