"""Mutation fuzzing: any source must build, or fail with a message that has a position.

python -m tests.fuzzing --seeds 0:10000
"""
