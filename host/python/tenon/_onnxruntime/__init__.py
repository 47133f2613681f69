"""The calls that ONNX Runtime's users write, on Tenon's models and sessions."""
