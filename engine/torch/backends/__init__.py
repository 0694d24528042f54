"""`torch.backends`: the settings that programs set out of habit."""
