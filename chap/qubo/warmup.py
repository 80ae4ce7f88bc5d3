"""Compiles the QUBO kernels, or uses them from the cache, by solving tiny problems."""

import functools
import math

import numpy as np
import scipy.sparse as sp

from chap.kernels.cpu.jit.dispatch import compilation_notice
from chap.qubo.annealing.course import Course, Length
from chap.qubo.annealing.model import SpinModel
from chap.qubo.annealing.population import QUENCH
from chap.qubo.annealing.relinking import PathRelinking
from chap.qubo.annealing.replicas import ChainReplicas, LaneReplicas
from chap.qubo.component import Component
from chap.qubo.decomposition import Decomposition
from chap.qubo.exhaustive import Enumeration
from chap.qubo.local_search import descend_pending
from chap.qubo.parameters import AnnealingParameters, RelinkingParameters, SemidefiniteParameters
from chap.qubo.pruned import search_pruned
from chap.qubo.resources import Resources
from chap.qubo.semidefinite.certificate import Certificate
from chap.qubo.semidefinite.relaxation import Relaxation, improve, with_new_triangles
from chap.qubo.spectrum import Spectrum
from chap.qubo.terms import Terms


def _tiny(bits: int) -> Component:
    return Component(np.arange(3), Spectrum(Terms.of(np.diag([2**bits, -1, 1])), top=1))


def call_qubo_kernels() -> None:
    resources = Resources(1, "cpu")
    resources.next_report = math.inf
    descend_pending(Decomposition(_tiny(0).spectrum.terms, 1, resources.parameters), resources)
    for bits in (0, 20, 40):
        Enumeration(_tiny(bits), resources).run()
    for bits in (0, 40):
        search_pruned(_tiny(bits), resources)


@functools.cache
def load_qubo_kernels() -> None:
    with compilation_notice():
        call_qubo_kernels()


@functools.cache
def load_annealing_kernels() -> None:
    """Small problems do without these and the next, so each waits until it is needed."""
    random = np.random.default_rng(0)
    with compilation_notice():
        for kind in (np.int64, np.float64):
            couplings = sp.csr_array(1 - np.eye(2, dtype=kind))
            model = SpinModel(couplings, AnnealingParameters(least_dense=1))
            for replicas in (LaneReplicas(model, random), ChainReplicas(model, random, 1)):
                replicas.load(np.ones((replicas.count, 2), np.int8))
                replicas.sweep(QUENCH)
            course = Course(Length(1, math.inf, False), 1, Resources(1, "cpu"))
            PathRelinking(model, course, random, RelinkingParameters()).search(1, lambda _: None)
        model.adopt(*np.ones((2, 2), np.int8))


@functools.cache
def load_semidefinite_kernels() -> None:
    cost, parameters = 1 - np.eye(3), SemidefiniteParameters(iterations=1)
    start = Relaxation.at_random(3, parameters, np.random.default_rng(0))
    with compilation_notice():
        relaxation, gram = improve(start, cost, parameters, lambda: None)
        with_new_triangles(relaxation, gram, parameters)
        Certificate(cost, relaxation, lambda: None).proven_above(-100)
