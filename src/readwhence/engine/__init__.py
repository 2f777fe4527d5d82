"""What compiled code stands on: the jit decorators, vectors and the thread pipeline."""
