"""Runs epochs of growing length, on each core and the GPU, and recombines what they find.

Lengths are counted in sweeps. So without a time limit or a GPU, the seed and the threads decide the
result.
"""

import math
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from chap.kernels.cpu.qubo.partition_crossover import Spins
from chap.qubo.annealing.bifurcation import Bifurcation
from chap.qubo.annealing.contest import Contest
from chap.qubo.annealing.course import Length
from chap.qubo.annealing.epoch import Epoch, Gpu, Outcome, merge
from chap.qubo.annealing.model import SpinModel, measure_ladder
from chap.qubo.annealing.replicas import gpu_team
from chap.qubo.component import Component, Epochs
from chap.qubo.ising import ising_form, spins_of_state, states_of
from chap.qubo.local_search import offer_with_neighbours
from chap.qubo.resources import Resources

CLOSING_OFFERS = 6  # an epoch takes as long to wind up as so many offers of a state
GPU_SET_UP_PASSES = 4


class AnnealingSearch:
    def __init__(self, component: Component, resources: Resources) -> None:
        self._component, self._resources = component, resources
        self._parameters, terms = resources.parameters.annealing, component.spectrum.terms
        resources.turn_to("anneal")
        resources.abandon_if_late(2 * terms.entries)
        self._model = SpinModel(ising_form(terms), self._parameters)
        started = resources.elapsed()
        self._ladder, spins = measure_ladder(self._model, resources)
        sweeps = len(self._ladder.heats) * math.ceil(self._parameters.ladder_trials / len(spins))
        self._sweep_seconds = (resources.elapsed() - started) / sweeps  # as last measured
        started = resources.elapsed()
        self._publish(spins)
        self._closing_seconds = CLOSING_OFFERS * (resources.elapsed() - started)
        self._fruitless = 0  # epochs in a row
        self._gpu: Gpu | None = None
        self._on_cpus = Contest("relinking" if self._model.is_dense else None)
        self._on_gpu = Contest()
        self.seconds = 0.0

    def has_stalled(self) -> bool:
        parameters, has_begun = self._parameters, self._component.epochs.done > 0
        is_too_long = (
            has_begun and self._sweeps() * self._model.sweep_trials > parameters.most_trials
        )
        return self._fruitless >= parameters.patience or is_too_long

    def expected_seconds(self) -> float:
        """Of the next epoch, if the time limit allows."""
        return self._sweeps() * self._sweep_seconds

    def _sweeps(self, ahead: int = 0) -> int:
        parameters = self._parameters
        first = max(parameters.first_trials / self._model.sweep_trials, parameters.fewest_sweeps)
        growths = min(self._component.epochs.growths + ahead, parameters.most_growths)
        return int(first * parameters.growth**growths)

    def _length(self) -> Length:
        """If the time does not suffice for two epochs of the next length, this one takes all."""
        left = self._resources.seconds_left()
        seconds = max(self._parameters.hurry * left - self._closing_seconds, left / 2)
        if 2 * self._sweeps(ahead=1) * self._sweep_seconds > seconds:
            return Length(math.ceil(seconds / self._sweep_seconds), seconds, by_the_clock=True)
        return Length(self._sweeps(), seconds, by_the_clock=False)

    def _call_on_gpu(self, seconds: float) -> None:
        """For an epoch of this length."""
        resources = self._resources
        if seconds < self._parameters.gpu_from_seconds or resources.farm_cores(seconds):
            return
        if resources.wants_gpu(seconds) and not self._gpu:
            with resources.falling_back_to_cpu():
                resources.abandon_if_late(GPU_SET_UP_PASSES * self._model.entries)
                self._start_gpu()
        resources.check_time()

    def _start_gpu(self) -> None:
        model, resources, bifurcation = self._model, self._resources, None
        team = gpu_team(model, self._sweep_seconds, resources)
        if model.is_dense and model.size >= resources.parameters.bifurcation.least_spins:
            bifurcation = Bifurcation(model, team.replicas.count, self._sweep_seconds, resources)
            self._on_gpu = Contest("bifurcation")
        self._gpu = Gpu(team, bifurcation)

    def advance(self) -> None:
        """One epoch."""
        resources, parameters, record = self._resources, self._parameters, self._component.epochs
        resources.turn_to("anneal")
        resources.check_time()
        self._call_on_gpu(self._length().sweeps * self._sweep_seconds)
        started, length = resources.elapsed(), self._length()
        sweeps, is_last = length.sweeps, length.by_the_clock
        spectrum = self._component.spectrum
        incumbent, before = spins_of_state(spectrum.ranking[0][0]), spectrum.ranking[1].item(0)
        recombines = record.recombined > parameters.recombination_pays * record.improved
        seed = resources.seed, record.done
        outcomes = self._run(Epoch(self._model, self._ladder, incumbent, recombines, length, seed))
        self.seconds += (spent := resources.elapsed() - started)
        if outcomes:  # a farm or a GPU can lose them all
            self._collect(outcomes)
            improved = before - spectrum.ranking[1].item(0)
            recombined = max(outcome.recombined for outcome in outcomes) * self._model.unit / 4
            self._fruitless = 0 if improved > spectrum.terms.tolerance else self._fruitless + 1
            counts = record.done > 0  # the first improves on a mere descent
            self._component.epochs = Epochs(
                record.done + 1,
                record.growths + (not is_last and not self._repeats()),
                record.improved + counts * improved,
                record.recombined + counts * recombined,
            )
            self._sweep_seconds = self._sweep_seconds if is_last else spent / sweeps
        resources.save(False)

    def _repeats(self) -> bool:
        """A few replicas often end in the same trap however slowly they cool, so others try."""
        is_few = self._resources.has_limit and not self._resources.on_gpu
        return is_few and not self._model.is_dense and self._fruitless % self._parameters.tries > 0

    def _run(self, epoch: Epoch) -> list[Outcome]:
        resources = self._resources
        cores = resources.farm_cores(self.expected_seconds())
        if not cores:
            epoch = replace(epoch, publish=self._publish)
        is_last, on_gpu = epoch.length.by_the_clock, resources.on_gpu and not cores
        gpus = [self._gpu] if on_gpu and self._gpu else []
        methods = self._on_gpu.methods(len(gpus), is_last)
        methods += self._on_cpus.methods((cores or resources.threads) - len(gpus), is_last)
        copies = [
            replace(epoch, seed=(*epoch.seed, at), methods=own, gpu=gpu)
            for at, (own, gpu) in enumerate(zip_longest(methods, gpus))
        ]
        return [found for found in resources.run_shards(copies, on_farm=cores > 0) if found]

    def _collect(self, outcomes: list[Outcome]) -> None:
        model, spectrum, resources = self._model, self._component.spectrum, self._resources
        for contest in (self._on_cpus, self._on_gpu):
            contest.record([outcome.reached for outcome in outcomes])
        states = [outcome.best for outcome in outcomes]
        while len(states) > 1:
            pairs = [np.stack(states[at : at + 2]) for at in range(0, len(states), 2)]
            states = resources.parallel_map(lambda pair: merge(model, pair, resources)[0], pairs)
        offer_with_neighbours(spectrum, states[0], resources)
        for outcome in outcomes if spectrum.top > 1 else ():
            resources.abandon_if_late(len(outcome.last) * model.entries // 8)
            spectrum.offer(states_of(outcome.last))

    def _publish(self, spins: Spins) -> None:
        self._component.spectrum.offer(states_of(spins[None]))
