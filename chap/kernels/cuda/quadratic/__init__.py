"""Local search with exact values of quadratic moves."""
