"""The line side of edge-ad: open a model and judge frames, with NumPy, OpenCV and one inference engine."""
