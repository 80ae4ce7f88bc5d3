from chap.heuristics.root_lp import Race, RootLpParameters
from chap.portfolio.rewards import Account

PARAMETERS = RootLpParameters(interior_after=1.0, interior_ratio=4)


def waiting(**efforts):
    race = Race()
    race.running = {method: Account(effort) for method, effort in efforts.items()}
    return [method for method in ("dual", "interior") if race.must_wait(method, PARAMETERS)]


def test_simplex_goes_first_and_then_gets_the_smaller_part():
    assert waiting(dual=0.9) == ["interior"]
    assert waiting(dual=1.5, interior=1.9) == ["dual"]
    assert waiting(dual=1.5, interior=2.1) == []


def test_no_method_waits_for_one_that_is_not_running():
    assert waiting(dual=5.0) == waiting(interior=0.0) == waiting() == []
