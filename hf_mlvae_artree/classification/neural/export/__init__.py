"""Write a classifier as an ONNX graph. The graphs are built by hand, since a trace cannot follow a tree's loops."""
