"""The commands. Each imports what it needs when it runs, so that --help and errors come at once."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import mixcheck
from mixcheck.cli import options
from mixcheck.cli.options import MODEL, OUTPUT, Reading, option, with_reading
from mixcheck.cli.outputs import check_outputs, command_line, emit, write_memberships
from mixcheck.cli.startup import prepare_process
from mixcheck.core.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"mixcheck {mixcheck.__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Can I trust this mixture fit, and how sure are its weights?"""
    prepare_process()


@app.command()
@with_reading
def check(
    reading: Reading,
    file: options.DataFile = None,
    family: options.FamilyName = None,
    components: options.Components = None,
    covariance_type: options.Covariance = None,
    estimate: Annotated[
        Path | None, option("--estimate", "Judge the fit in this JSON file.", MODEL, "PATH")
    ] = None,
    weight_concentration: Annotated[
        float, option("--weight-concentration", "Of the Dirichlet prior (default 1).", MODEL, "X")
    ] = 1.0,
    max_draws: Annotated[
        int | None, option("--max-draws", "The cap on each chain's draws.", MODEL, "N")
    ] = None,
    seed: options.Seed = 0,
    intervals: options.IntervalMethods = None,
    json: options.Json = None,
    save: Annotated[
        Path | None, option("--save", "Save the whole result as netCDF.", OUTPUT, "PATH")
    ] = None,
    report: options.Report = None,
    memberships: Annotated[
        Path | None,
        option("--memberships", "Write each row's probabilities as CSV.", OUTPUT, "PATH"),
    ] = None,
    strict: Annotated[
        bool, option("--strict", "Exit with 1 unless the verdict is trusted.", OUTPUT)
    ] = False,
) -> None:
    """Fit a mixture by EM and by NumPyro, and say whether to trust it."""
    from mixcheck.cli import inputs

    check_outputs([json, save, report, memberships], [file, estimate])
    methods = inputs.interval_methods(intervals)
    judged = None if estimate is None else inputs.read_estimate(estimate)
    with inputs.open_input(file, reading) as given:
        from mixcheck import terminal

        if memberships is not None and given.kept is None:
            raise InputError("--memberships needs a single file, not a folder of them.")
        with terminal.progress_bar() as progress:
            result = mixcheck.check(
                given.x,
                family if judged is not None else given.family(family),
                components if judged is not None else given.n_components(components),
                covariance_type=covariance_type,
                sample_weight=given.sample_weight,
                estimate=judged,
                prior=mixcheck.Prior(weight_concentration=weight_concentration),
                random_state=seed,
                max_draws=max_draws,
                progress=progress,
            ).with_intervals(*methods, progress=progress)
    notes = (*result.notes, given.example.credit) if given.example else result.notes
    result = replace(
        result, source=given.source, command=command_line(), n_skipped=given.n_skipped, notes=notes
    )
    if save is not None:
        result.save(save)
    _present(result, json, report)
    if memberships is not None:
        write_memberships(result, given, memberships)
    if strict and result.verdict != "trusted":
        raise typer.Exit(1)


@app.command()
def report(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A result that --save wrote.")],
    intervals: options.IntervalMethods = None,
    json: options.Json = None,
    report: options.Report = None,
) -> None:
    """Show a saved result, or write its report, without sampling again."""
    from mixcheck import terminal
    from mixcheck.cli import inputs

    check_outputs([json, report], [file])
    methods = inputs.interval_methods(intervals)
    with terminal.progress_bar() as progress:
        result = mixcheck.load(file).with_intervals(*methods, progress=progress)
    _present(result, json, report)


def _present(result: "mixcheck.Result", json: str | None, report: Path | None) -> None:
    from mixcheck import terminal

    emit(terminal.show_check(result), result.to_dict(), json)
    if report is not None:
        result.report(report)


@app.command()
@with_reading
def fit(
    reading: Reading,
    file: options.DataFile = None,
    family: options.FamilyName = None,
    components: options.Components = None,
    covariance_type: options.Covariance = None,
    seed: options.Seed = 0,
    json: options.Json = None,
) -> None:
    """Find the maximum-likelihood estimate by EM alone."""
    from mixcheck.cli import inputs

    check_outputs([json], [file])
    with inputs.open_input(file, reading) as given:
        from mixcheck import terminal
        from mixcheck.compare.fitting import fit as fit_by_em

        with terminal.progress_bar() as progress:
            found = fit_by_em(
                given.x,
                given.family(family),
                given.n_components(components),
                covariance_type=covariance_type,
                sample_weight=given.sample_weight,
                random_state=seed,
                progress=progress,
            )
    emit(
        terminal.show_fit(found, given.n_skipped),
        found.to_dict() | {"n_skipped": given.n_skipped},
        json,
    )


@app.command()
@with_reading
def select(
    reading: Reading,
    file: options.DataFile = None,
    family: Annotated[
        list[str] | None,
        option("--family", "One or more, such as gamma,lognormal.", MODEL, "NAMES"),
    ] = None,
    components: Annotated[
        list[str] | None,
        option("--components", "1-6 (default), 2,3,5, or N for 1 to N.", MODEL, "K", "-k"),
    ] = None,
    covariance_type: Annotated[
        list[str] | None,
        option("--covariance-type", "One or more, such as full,tied.", MODEL, "TYPES"),
    ] = None,
    lrt: Annotated[
        bool, option("--lrt", "Add the bootstrap likelihood-ratio test.", MODEL)
    ] = False,
    loo: Annotated[
        bool, option("--loo", "Add PSIS-LOO, which samples every candidate.", MODEL)
    ] = False,
    seed: options.Seed = 0,
    json: options.Json = None,
) -> None:
    """Compare numbers of components, covariance types and families."""
    from mixcheck.cli import inputs

    check_outputs([json], [file])
    sizes = inputs.sizes(components)
    with inputs.open_input(file, reading) as given:
        from mixcheck import terminal

        with terminal.progress_bar() as progress:
            chosen = mixcheck.select(
                given.x,
                inputs.words(family) or given.family(None) or "gaussian",
                sizes,
                covariance_type=inputs.words(covariance_type) or "full",
                sample_weight=given.sample_weight,
                lrt=lrt,
                loo=loo,
                random_state=seed,
                progress=progress,
            )
    record = chosen.to_dict() | {"n_skipped": given.n_skipped}
    emit(terminal.show_selection(chosen, given.n_skipped), record, json)


@app.command()
@with_reading
def prune(
    reading: Reading,
    file: options.DataFile = None,
    family: options.FamilyName = None,
    components: Annotated[
        int, option("--components", "How many to start from (default 10).", MODEL, "K", "-k")
    ] = 10,
    covariance_type: options.Covariance = None,
    seed: options.Seed = 0,
    json: options.Json = None,
) -> None:
    """Start from many components under a sparse prior, and see how many stay occupied."""
    from mixcheck.cli import inputs

    check_outputs([json], [file])
    with inputs.open_input(file, reading) as given:
        from mixcheck import terminal

        with terminal.progress_bar() as progress:
            pruned = mixcheck.prune(
                given.x,
                given.family(family) or "gaussian",
                components,
                covariance_type=covariance_type or "full",
                sample_weight=given.sample_weight,
                random_state=seed,
                progress=progress,
            )
    record = pruned.to_dict() | {"n_skipped": given.n_skipped}
    emit(terminal.show_pruned(pruned, given.n_skipped), record, json)


@app.command()
@with_reading
def relabel(
    reading: Reading,
    draws: Annotated[
        Path, typer.Argument(metavar="DRAWS", help="A netCDF file from NumPyro, PyMC or Stan.")
    ],
    data: Annotated[
        str | None, option("--data", "The data that the draws were fitted to.", "Data", "FILE")
    ] = None,
    family: Annotated[
        str | None, option("--family", "Taken from the names if left out.", MODEL, "NAME")
    ] = None,
    covariance_type: options.Covariance = None,
    method: Annotated[
        str, option("--method", "stephens (default), ecr or ordering.", MODEL, "NAME")
    ] = "stephens",
    name: Annotated[
        list[str] | None,
        option("--name", "Map a variable, as in weights=w; repeat it.", MODEL, "OURS=THEIRS"),
    ] = None,
    also: Annotated[
        list[str] | None, option("--also", "Permute this variable too.", MODEL, "NAME")
    ] = None,
    leave: Annotated[
        list[str] | None, option("--leave", "Keep this variable as it is.", MODEL, "NAME")
    ] = None,
    output: Annotated[
        Path | None, option("--output", "Write the relabelled draws.", OUTPUT, "PATH", "-o")
    ] = None,
    json: options.Json = None,
) -> None:
    """Undo label switching in posterior draws made elsewhere."""
    from mixcheck import saving, terminal
    from mixcheck.cli import inputs
    from mixcheck.compare import relabel as relabel_draws

    check_outputs([json, output], [draws, data])
    if data is None and reading.example is None:
        raise InputError("Give the data that the draws were fitted to, with --data FILE.")
    with inputs.open_input(data, reading) as given:
        fixed = relabel_draws(
            saving.read_netcdf(draws),
            given.x,
            family,
            method,
            names=inputs.pairs(name),
            also=inputs.words(also),
            leave=inputs.words(leave),
            covariance_type=covariance_type,
            sample_weight=given.sample_weight,
        )
    if output is not None:
        saving.write_netcdf(fixed.posterior, output)
    record = fixed.to_dict() | {"n_skipped": given.n_skipped}
    emit(terminal.show_relabelling(fixed, output, given.n_skipped), record, json)
