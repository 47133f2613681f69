"""Greedy decoding with a KV cache, beside ONNX Runtime and llama.cpp."""
