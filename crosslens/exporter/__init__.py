"""All that makes a model: encoders exported to ONNX, the trainers of heads and taggers, data sets and measures."""
