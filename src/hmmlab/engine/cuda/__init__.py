"""The engine on an NVIDIA GPU: Triton kernels, on memory that PyTorch manages."""
