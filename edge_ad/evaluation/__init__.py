"""How well and how fast a model judges: metrics, the report, overlays, timing and the self-check."""
