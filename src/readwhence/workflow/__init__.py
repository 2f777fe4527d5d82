"""`run` as Snakemake jobs: `launch` starts the Snakefile, whose rules do `steps` by a `plan`."""
