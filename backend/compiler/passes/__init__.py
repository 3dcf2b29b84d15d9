"""Rewrites of the IR, which `pipeline.py` and `tuned_steps.py` run."""
