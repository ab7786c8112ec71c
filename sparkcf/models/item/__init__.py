"""The item-based model: neighbours, weights and scores."""
