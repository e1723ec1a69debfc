"""Backbone weights and fitted subspaces in, ONNX stage graphs and the model file out."""
