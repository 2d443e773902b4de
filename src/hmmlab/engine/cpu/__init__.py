"""The engine on the processor: Numba kernels over many chains at once."""
