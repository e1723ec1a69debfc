"""Good images in, a calibrated model out. `pipeline` lists the steps."""
