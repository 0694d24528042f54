from tests.engine.tensor.watching import witness

__all__ = ["witness"]
