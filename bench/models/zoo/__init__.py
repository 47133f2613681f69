"""Checks that well-known models, exported as their users would, give ONNX Runtime's results."""
