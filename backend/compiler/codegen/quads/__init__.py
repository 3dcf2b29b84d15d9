"""Keeps a `float4` or its like as it lies in memory, with each item's four channels side by side.

A gang usually has one vector for each channel, so every load and store of a `float4` takes a
transpose. Where the kernel does the same to all four channels, as a blur or a blend does, the order
of the lanes does not matter. Four such values are a *quad*, and one *packed* vector holds them.

`finding` collects the quads, `choosing` keeps those that save shuffles, and `packed` computes them.
`bundles` and `list_sums` put the same means to use in code that runs one item at a time.
"""
