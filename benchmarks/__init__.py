"""The measurements of docs/benchmarks.md, each beside its peer."""
