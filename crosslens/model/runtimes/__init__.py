"""What runs a model's graphs: ONNX Runtime on the processor or a GPU, and OpenVINO."""
