"""The structured IR, and the passes that prepare it for SIMD code generation."""
