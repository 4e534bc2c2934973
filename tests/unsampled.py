"""Results without a posterior, for display. They cost a fit by EM, and compile nothing."""

from dataclasses import replace

import mixcheck
from mixcheck.compare.diagnostics.advice import Step
from mixcheck.compare.result import Data, Details, Request, Tables


def unsampled(x, family, k, *, sample_weight=None, groups=None, **options):
    fit = mixcheck.fit(x, family, k, sample_weight=sample_weight, groups=groups, **options)
    return mixcheck.Result(
        request=Request(fit.model),
        data=Data(mixcheck.Observations.of(x, sample_weight, groups), fit.n),
        findings=(),
        notes=fit.notes,
        step=Step("Report the shares."),
        mle=fit.mle,
        map=None,
        estimate=None,
        posterior=None,
        tables=Tables(),
        details=Details(fit.starts),
    )


def renamed(result, *names):
    return replace(result, data=replace(result.data, rows=result.data.rows.changed(names=names)))
