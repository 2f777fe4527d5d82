"""Placing reads on genomes."""
