"""Fit censored lifetimes with SurPyval. It may run in a Python that lacks mixcheck."""

import json
import sys
import time

import numpy as np
import surpyval

if __name__ == "__main__":
    x, failed = np.array(json.load(sys.stdin))
    family, seconds = getattr(surpyval, sys.argv[1]), []
    for _ in range(2):  # as on our side, the first call does not count
        started = time.perf_counter()
        model = surpyval.MixtureModel.fit(x, c=1 - failed.astype(int), dist=family, m=2)
        seconds.append(time.perf_counter() - started)
    print(json.dumps([seconds[1], model.log_likelihood, seconds[0]]))
