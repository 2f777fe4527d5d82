"""What the benchmarks of variants and outbreaks share."""
