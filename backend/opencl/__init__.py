"""Installed OpenCL drivers, through pyopencl."""
