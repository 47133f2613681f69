"""Programs that time the GPU backends. They run alone, with a machine's own PyTorch."""
