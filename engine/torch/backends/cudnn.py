"""`torch.backends.cudnn`. As on any machine without a GPU, these settings change nothing."""

enabled, benchmark, deterministic, allow_tf32 = True, False, False, True


def is_available() -> bool:
    return False
