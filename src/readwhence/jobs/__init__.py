"""The stages joined into the jobs that commands and the Python API run."""
