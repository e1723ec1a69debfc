"""Search frames for known defects. docs/template-method.md describes the procedure."""
