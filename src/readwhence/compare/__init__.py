"""Samples compared with each other, from their profiles: SNP distances, clusters and trees."""
