"""The user-based model: neighbours and scores."""
