"""ONNX files, and parameter and MAC counts."""
