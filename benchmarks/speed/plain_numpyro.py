"""Old Faithful as a NumPyro user would write it: the peer of the whole command."""

import sys

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS


def model(x):
    weights = numpyro.sample("weights", dist.Dirichlet(np.ones(2)))
    with numpyro.plate("component", 2):
        means = numpyro.sample("means", dist.Normal(0, 2))
        sds = numpyro.sample("sds", dist.LogNormal(np.log(0.5), 1))
    mixture = dist.MixtureSameFamily(dist.Categorical(weights), dist.Normal(means, sds))
    numpyro.sample("x", mixture, obs=x)


if __name__ == "__main__":
    waiting = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)[:, 1]
    mcmc = MCMC(
        NUTS(model), num_warmup=1000, num_samples=1000, num_chains=4, chain_method="sequential"
    )
    mcmc.run(jax.random.key(0), (waiting - waiting.mean()) / waiting.std())
    print(np.min(mcmc.get_samples()["weights"], axis=1).mean())
