"""A model folder at run time: manifest, ONNX sessions, image decoding and tagging."""
