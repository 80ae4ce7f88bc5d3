"""Local search and an interior-point method for models with products of variables."""
