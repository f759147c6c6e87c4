"""Numerical building blocks: compiling, SIMD, random counters and the small network."""
