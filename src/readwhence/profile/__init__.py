"""What the reads of a sample add up to, in arrays whose size depends on the genomes alone."""
