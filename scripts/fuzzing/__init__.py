"""Small random models with awkward numbers, and exact answers to judge CHAP by."""
