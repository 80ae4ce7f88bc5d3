"""Annealing of Ising models, for the QUBO solver."""
