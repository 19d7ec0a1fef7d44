"""Benchmarks. `make bench` runs the product beside its peers; `features/` times one feature each."""
