"""Turn one boxed defect into a calibrated template."""
