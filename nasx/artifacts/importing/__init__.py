"""Reading checkpoints and ONNX files into nasx's own networks."""
