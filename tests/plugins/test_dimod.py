import unittest

import pytest

dimod = pytest.importorskip("dimod", reason="needs the extra [dimod]")

from chap.plugins.dimod import ChapSampler  # noqa: E402


def test_it_has_the_interface_of_a_sampler():
    dimod.testing.assert_sampler_api(ChapSampler())


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_it_agrees_with_dimods_exact_solver(vartype):
    labels = ["a", ("b", 1), 7, "d", 2.5, "f", 0]
    bqm = dimod.generators.gnp_random_bqm(labels, 0.6, vartype, random_state=0)
    samples = ChapSampler().sample(bqm, top=5, device="cpu")
    expected = sorted(dimod.ExactSolver().sample(bqm).record.energy)[:5]
    assert list(samples.record.energy) == pytest.approx(expected)
    assert (samples.vartype, samples.info["status"]) == (bqm.vartype, "optimal")
    assert set(samples.variables) == set(labels)


def test_ising_and_empty_models():
    best = ChapSampler().sample_ising({"a": 1}, {("a", "b"): 2}, device="cpu").first
    assert (best.sample, best.energy) == ({"a": -1, "b": 1}, -3)
    assert ChapSampler().sample(dimod.BQM({}, {}, 1.5, "SPIN"), device="cpu").first.energy == 1.5


def test_the_options_of_other_samplers_are_ignored_with_a_warning():
    with pytest.warns(dimod.exceptions.SamplerUnknownArgWarning, match="num_sweeps"):
        assert ChapSampler().sample_qubo({(0, 0): -1}, num_sweeps=9, seed=None).first.energy == -1


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ({"num_reads": 3}, [1, 1, 1]),
        ({"num_reads": 6}, [3, 1, 1, 1]),
        ({"num_reads": 6, "top": 1}, [6]),
    ],
)
def test_there_are_as_many_samples_as_reads(options, counts):
    samples = ChapSampler().sample_ising({"a": 1}, {("a", "b"): 2}, device="cpu", **options)
    assert samples.record.num_occurrences.tolist() == counts
    assert samples.record.energy.tolist() == [-3, -1, 1, 3][: len(counts)]


def test_seed_start_and_target_are_in_the_models_terms():
    bqm = dimod.generators.ran_r(1, 300, seed=0)
    bqm.offset = 1e6
    options = {"method": "anneal", "target": 1e6 - 3500, "threads": 1, "device": "cpu"}
    first, again, other = (ChapSampler().sample(bqm, seed=seed, **options) for seed in (1, 1, 2))
    assert first.first.sample == again.first.sample != other.first.sample
    assert 0 < first.info["bound"] < first.first.energy <= options["target"]
    assert ChapSampler().sample(bqm, start=other.first.sample, **options).first == other.first
    with pytest.raises(ValueError, match="holds 0, which is not a SPIN value"):
        ChapSampler().sample(bqm, start=dict.fromkeys(bqm.variables, 0))


@dimod.testing.load_sampler_bqm_tests(ChapSampler)
class TestDimodsOwn(unittest.TestCase):
    pass
