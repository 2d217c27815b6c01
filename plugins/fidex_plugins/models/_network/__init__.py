"""What the ONNX and torch adapters share. It imports neither library."""
