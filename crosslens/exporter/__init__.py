"""Offline work: encoders to ONNX, trainers, data sets and metrics."""
