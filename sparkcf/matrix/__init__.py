"""The user-item matrix on Spark: blocks of sparse rows, and the tasks that work on them.

docs/architecture.md follows a small matrix through every step.
"""
