"""Writing, reading and running ONNX files."""
