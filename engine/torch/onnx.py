"""`torch.onnx`, of which models ask only whether they are being exported."""

__all__ = ["is_in_onnx_export"]


def is_in_onnx_export() -> bool:
    return False
