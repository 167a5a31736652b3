"""Each fault, planted alone at a hundred sizes. `-rP` prints the figures of docs/doctor.md."""

import pytest
from navigation import FAULTS, faulty


@pytest.mark.slow
@pytest.mark.parametrize('name', FAULTS)
def test_each_fault_is_named_first_in_a_hundred_seeds(examine, name):
    firsts = [next(iter(examine(faulty(seed, name))), None) for seed in range(100)]
    print(firsts.count(name), {seed: one for seed, one in enumerate(firsts) if one != name})
    assert firsts.count(name) >= 90
