"""Cleanup on torch: CUDA and ROCm through a fused Triton kernel, and any device through a matrix product."""
