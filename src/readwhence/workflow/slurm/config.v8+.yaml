executor: slurm
jobs: 100
retries: 2
latency-wait: 60
# Each retry gets more memory and time.
default-resources:
  mem_mb: 8000 * attempt
  runtime: 120 * attempt
