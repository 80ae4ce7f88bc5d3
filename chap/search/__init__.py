"""What all workers share: the search spaces, the pool, the gate and the scheduler."""
