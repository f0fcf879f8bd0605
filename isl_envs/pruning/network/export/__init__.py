"""A compact network as equations, as C or as ONNX, preprocessing included."""
