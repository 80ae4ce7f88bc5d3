import numpy as np
import pytest

from chap.qubo.exhaustive import aligned_pieces
from chap.qubo.ledger import Ledger


@pytest.mark.parametrize("seed", range(20))
def test_each_unit_is_settled_once_whatever_is_lost(seed):
    random, first = np.random.default_rng(seed), 2**100
    ledger, lent, settled = Ledger([range(first, first + 200)]), [], []
    while ledger.unsearched:
        if random.random() < 0.5 and (shard := ledger.lend(int(random.integers(1, 20)))):
            lent.append(shard)
        elif lent and random.random() < 0.3:
            ledger.take_back(lent.pop(random.integers(len(lent))))
        elif lent:
            ledger.settle(shard := lent.pop(random.integers(len(lent))))
            settled += shard
        assert ledger.size() == 200 - len(settled)
    assert sorted(settled) == list(range(first, first + 200))


def test_pieces_are_aligned_powers_of_two():
    assert list(aligned_pieces(3, 45, 16)) == [
        (3, 1),
        (4, 4),
        (8, 8),
        (16, 16),
        (32, 8),
        (40, 4),
        (44, 1),
    ]
    assert list(aligned_pieces(0, 1, 16)) == [(0, 1)]
