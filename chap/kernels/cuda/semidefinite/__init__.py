"""Semidefinite relaxations of many nodes at once, for the QUBO solver. They prove nothing."""
