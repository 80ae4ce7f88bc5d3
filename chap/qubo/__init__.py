"""The exact QUBO solver. It knows nothing of MIPs."""
