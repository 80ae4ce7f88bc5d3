"""Runs epochs of growing length, one on each core at a time, and recombines what they find.

Lengths are counted in sweeps. So without a time limit, the seed and the threads decide the result.
"""

import math
from dataclasses import replace

import numpy as np

from chap.kernels.cpu.qubo.partition_crossover import Spins
from chap.qubo.annealing.epoch import Epoch, Length, merge
from chap.qubo.annealing.model import SpinModel, measure_ladder
from chap.qubo.component import Component, Epochs
from chap.qubo.ising import ising_form, spins_of_state, states_of
from chap.qubo.local_search import offer_with_neighbours
from chap.qubo.resources import PASS_SECONDS, Resources
from chap.qubo.terms import TOLERANCE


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
        self._publish(spins)
        self._fruitless = 0  # epochs in a row
        self.seconds = 0.0

    def has_stalled(self) -> bool:
        parameters, growths = self._parameters, self._component.epochs.growths
        return self._fruitless >= parameters.patience or growths >= parameters.most_epochs

    def expected_seconds(self) -> float:
        """Of the next epoch, if the time limit allows."""
        return self._sweeps() * self._sweep_seconds

    def _sweeps(self) -> int:
        parameters, model = self._parameters, self._model
        trials = model.size + model.entries // (200 if model.is_dense else 10)  # as long as a sweep
        first = max(parameters.first_trials / trials, parameters.fewest_sweeps)
        growths = min(self._component.epochs.growths, parameters.most_growths)
        return int(first * parameters.growth**growths)

    def advance(self) -> None:
        """One epoch. If the time does not suffice for a longer one after it, it takes all."""
        resources, parameters, record = self._resources, self._parameters, self._component.epochs
        resources.turn_to("anneal")
        resources.check_time()
        started, sweeps, left = resources.elapsed(), self._sweeps(), resources.seconds_left()
        seconds = max(parameters.hurry * left - PASS_SECONDS * self._model.entries, left / 2)
        if is_last := (1 + parameters.growth) * self.expected_seconds() > seconds:
            sweeps = math.ceil(seconds / self._sweep_seconds)
        incumbent = spins_of_state(self._component.spectrum.ranking[0][0])
        recombines = record.recombined > parameters.recombination_pays * record.improved
        length, seed = Length(sweeps, seconds, is_last), (resources.seed, record.done)
        outcomes = self._run(Epoch(self._model, self._ladder, incumbent, recombines, length, seed))
        self.seconds += (spent := resources.elapsed() - started)
        if outcomes:  # a farm can lose them all
            improved, recombined = self._collect(incumbent, outcomes)
            self._fruitless = 0 if improved else self._fruitless + 1
            counts = record.done > 0  # the first improves on a mere descent
            self._component.epochs = Epochs(
                record.done + 1,
                record.growths + (not is_last),
                record.improved + counts * improved,
                record.recombined + counts * recombined,
            )
            self._sweep_seconds = self._sweep_seconds if is_last else spent / sweeps
        resources.save(False)

    def _run(self, epoch: Epoch) -> list[tuple[Spins, Spins]]:
        resources = self._resources
        cores = resources.farm_cores(self.expected_seconds())
        if not cores:
            epoch = replace(epoch, publish=self._publish)
        copies = [
            replace(epoch, seed=(*epoch.seed, at)) for at in range(cores or resources.threads)
        ]
        return [found for found in resources.run_shards(copies, on_farm=cores > 0) if found]

    def _collect(
        self, incumbent: Spins, outcomes: list[tuple[Spins, Spins]]
    ) -> tuple[float, float]:
        """Returns the gain on the incumbent, and that of recombining independent states."""
        model, spectrum, resources = self._model, self._component.spectrum, self._resources
        independent = np.vstack([incumbent, *(own for own, _ in outcomes)])
        merged, recombined = merge(model, independent, resources)
        best = merge(model, np.vstack([merged, *(last[0] for _, last in outcomes)]), resources)[0]
        offer_with_neighbours(spectrum, best, resources)
        for _, last in outcomes if spectrum.top > 1 else ():
            resources.abandon_if_late(len(last) * model.entries // 8)
            spectrum.offer(states_of(last))
        before, after = model.energies(np.stack([incumbent, best])).tolist()
        return before - after if after < before - TOLERANCE * abs(before) else 0.0, recombined

    def _publish(self, spins: Spins) -> None:
        self._component.spectrum.offer(states_of(spins[None]))
