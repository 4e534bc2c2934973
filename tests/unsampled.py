"""Results without a posterior. They cost a fit by EM, and compile nothing."""

from dataclasses import replace

from support import estimated

import mixcheck
from mixcheck.compare.assembly import data_of
from mixcheck.compare.diagnostics.advice import Step
from mixcheck.compare.fit import starts_of
from mixcheck.compare.result import Details, Request, Tables


def unsampled(x, family, k, **options):
    found = estimated(x, family, k, **options)
    return mixcheck.Result(
        request=Request(found.fitted.model),
        data=data_of(found),
        findings=(),
        notes=tuple(found.notes),
        step=Step("Report the shares."),
        mle=found.fitted.parameters,
        map=None,
        estimate=None,
        posterior=None,
        tables=Tables(),
        details=Details(starts_of(found.fitted.search)),
    )


def renamed(result, *names):
    return replace(result, data=replace(result.data, rows=result.data.rows.changed(names=names)))
