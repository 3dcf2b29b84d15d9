"""Differential testing: random kernels must give one result, however they are compiled.

python -m tests.differential --seeds 0:5000
"""
