"""The change of variables behind the independence sampler's proposals."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import layout

from mixcheck.core.model import COVARIANCE_TYPES
from mixcheck.models.samplers.funnel import Funnel
from mixcheck.models.samplers.metropolis import Proposal

LAYOUTS = {
    **{name: layout("gaussian", 2, 3, covariance_type=name) for name in COVARIANCE_TYPES},
    "fixed means": layout("gaussian", 2, 2, fixed={"means": [[0, 1], None]}),
    "fixed covariance": layout("gaussian", 2, 2, fixed={"covariances": [[[2, 1], [1, 2]], None]}),
    "shared locations": layout("student_t", 3, 2, shared="locations"),
    "shared shapes": layout("gamma", 3, shared="shapes", n_groups=2, point_mass="zero"),
    "fixed rate": layout("gamma", 2, fixed={"rates": [None, 2]}),
    "exponential": layout("exponential", 2),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_bent_proposal_has_the_density_that_a_numerical_jacobian_gives(name):
    size = LAYOUTS[name].n_parameters
    mode, *straight = np.random.default_rng(0).normal(0, 0.5, (4, size))
    funnel, nudges = Funnel(LAYOUTS[name], mode), 1e-6 * np.eye(size)
    straight, plain = (
        np.array(straight),
        Proposal(np.ones(1), mode[None], np.eye(size)[None], np.array([5.0])),
    )
    jacobians = [(funnel.bend(v + nudges) - funnel.bend(v - nudges)) / 2e-6 for v in straight]
    assert_allclose(funnel.bend(mode[None])[0], mode)
    assert_allclose(funnel.straighten(funnel.bend(straight)), straight)
    assert_allclose(
        replace(plain, funnels=(funnel,)).log_density(funnel.bend(straight)),
        plain.log_density(straight) - np.linalg.slogdet(jacobians)[1],
    )
