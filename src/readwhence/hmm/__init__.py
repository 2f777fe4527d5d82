"""Pair HMMs: their parameters, training and alignment kernels. Knows no file format."""
