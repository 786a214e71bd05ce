"""A stand-in for NVIDIA's NIXL, for the servers of separate pools. See docs/internals/pools.md."""
