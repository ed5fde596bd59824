"""Dynamic time warping, portable SIMD, and the one way that code is compiled."""
