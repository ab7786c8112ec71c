"""Reads plays and side tables as people really have them. docs/input.md is the manual."""
