"""Which sample of a pool a read came from."""
