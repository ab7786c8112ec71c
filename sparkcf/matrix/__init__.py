"""Spreads blocks of sparse vectors over Spark tasks. docs/architecture.md has the picture."""
