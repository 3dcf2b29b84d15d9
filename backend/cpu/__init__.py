"""The built-in device: an OpenCL C compiler and a SIMD executor on llvmlite."""
