"""Rewrites of the IR, which `pipeline.py` and `specialising.py` run in order."""
