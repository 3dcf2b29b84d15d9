"""The interface between the public objects and whatever runs kernels."""
