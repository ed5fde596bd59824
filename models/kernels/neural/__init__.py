"""The learned kernels: small networks that turn the pen's motion into time functions for warping."""
