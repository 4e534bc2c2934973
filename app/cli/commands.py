"""The commands. Each imports what it needs when it runs, so that --help and errors come at once."""

from pathlib import Path
from typing import Annotated, Any

import typer

import mixcheck
from mixcheck.cli import options
from mixcheck.cli.options import DATA, MODEL, OUTPUT, option, spread_options
from mixcheck.cli.startup import prepare_process
from mixcheck.core.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"mixcheck {mixcheck.__version__}", flush=True)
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
@spread_options
def check(
    *,
    file: options.DataFile = None,
    reading: options.Reading,
    group: options.Group = None,
    subject: Annotated[
        str | None,
        option("--subject", "A column of subjects, whose rows may be dependent.", DATA, "NAME"),
    ] = None,
    choice: options.Choice,
    constraints: options.Constraints,
    estimate: Annotated[
        Path | None, option("--estimate", "Judge this fit: JSON, or a saved result.", MODEL, "PATH")
    ] = None,
    draws: Annotated[
        list[Path] | None,
        option("--draws", "Judge this posterior: netCDF, .npz or CmdStan's CSV.", MODEL, "PATH"),
    ] = None,
    name: options.Names = None,
    weight_concentration: Annotated[
        float, option("--weight-concentration", "Of the Dirichlet prior (default 1).", MODEL, "X")
    ] = 1.0,
    sampler: Annotated[
        str, option("--sampler", "auto (default), nuts, independence or adaptive.", MODEL, "NAME")
    ] = "auto",
    max_draws: Annotated[
        int | None, option("--max-draws", "The cap on each chain's draws.", MODEL, "N")
    ] = None,
    seed: options.Seed = 0,
    asked: options.Questions,
    showing: options.Showing,
    save: Annotated[
        Path | None, option("--save", "Save the whole result as netCDF.", OUTPUT, "PATH")
    ] = None,
    memberships: Annotated[
        Path | None,
        option("--memberships", "Write each row's probabilities as CSV.", OUTPUT, "PATH"),
    ] = None,
    strict: Annotated[
        bool, option("--strict", "Exit with 1 unless the verdict is trusted.", OUTPUT)
    ] = False,
) -> None:
    """Fit a mixture by EM and by NumPyro, and say whether to trust it."""
    from mixcheck.cli import arguments, inputs, outputs

    outputs.check_outputs(
        [showing.json, save, showing.report, memberships], [file, estimate, *(draws or ())]
    )
    if name and not draws:
        raise InputError("--name maps the variables of --draws; give that too.")
    judged: dict[str, Any] = {}
    if estimate is not None:
        judged["estimate"] = arguments.read_estimate(estimate)
    if draws:
        judged |= {"draws": arguments.read_draws(draws), "names": arguments.pairs(name) or None}
    with inputs.open_input(file, reading, group, subject) as given:
        if memberships is not None and given.table is None:
            raise InputError("--memberships needs a single file, not a folder of them.")
        model = arguments.model_keywords(choice, constraints, None if judged else given.example)
        with outputs.progress_on_stderr() as progress:
            from mixcheck.cli import questions, results

            groups = dict.fromkeys(given.keywords.get("groups", ()))
            questions.validate(asked, len(reading.column or ()), model["n_components"], groups)
            result = mixcheck.check(
                given.x,
                **given.keywords,
                **model,
                **judged,
                prior=mixcheck.Prior(weight_concentration=weight_concentration),
                sampler=sampler,
                max_draws=max_draws,
                random_state=seed,
                progress=progress,
            ).with_intervals(*questions.interval_methods(asked), progress=progress)
    result = results.with_origin(result, given)
    if save is not None:
        result.save(save)
    if memberships is not None:
        results.write_memberships(result, given, memberships)
    results.present(result, asked, showing)
    if strict and result.verdict != "trusted":
        raise typer.Exit(1)


@app.command()
@spread_options
def report(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A result that --save wrote.")],
    asked: options.Questions,
    showing: options.Showing,
) -> None:
    """Show a saved result, ask it more, or write its report, without sampling again."""
    from mixcheck.cli import outputs, questions, results

    outputs.check_outputs([showing.json, showing.report], [file])
    with outputs.progress_on_stderr() as progress:
        result = mixcheck.load(file)
        questions.validate(asked, len(result.names), result.n_components, result.groups)
        result = result.with_intervals(*questions.interval_methods(asked), progress=progress)
    results.present(result, asked, showing)


@app.command()
@spread_options
def fit(
    *,
    file: options.DataFile = None,
    reading: options.Reading,
    group: options.Group = None,
    choice: options.Choice,
    constraints: options.Constraints,
    seed: options.Seed = 0,
    json: options.Json = None,
) -> None:
    """Find the maximum-likelihood estimate by EM alone."""
    from mixcheck import terminal
    from mixcheck.cli import arguments, inputs, outputs

    outputs.check_outputs([json], [file])
    with inputs.open_input(file, reading, group) as given, outputs.progress_on_stderr() as progress:
        model = arguments.model_keywords(choice, constraints, given.example)
        found = mixcheck.fit(
            given.x, **given.keywords, **model, random_state=seed, progress=progress
        )
    found = given.noted(found)
    record = found.to_dict() | given.counts
    outputs.emit(lambda: terminal.show_fit(found, given.n_skipped), record, json)


@app.command()
@spread_options
def select(
    *,
    file: options.DataFile = None,
    reading: options.Reading,
    group: options.Group = None,
    family: Annotated[
        list[str] | None,
        option("--family", "auto, or one or more such as gamma,lognormal.", MODEL, "NAMES"),
    ] = None,
    components: Annotated[
        list[str] | None,
        option("--components", "1-6 (default), 2,3,5, or N for 1 to N.", MODEL, "K", "-k"),
    ] = None,
    covariance_type: Annotated[
        list[str] | None,
        option("--covariance-type", "One or more, such as full,tied.", MODEL, "TYPES"),
    ] = None,
    constraints: options.Constraints,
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
    from mixcheck import terminal
    from mixcheck.cli import arguments, inputs, outputs

    outputs.check_outputs([json], [file])
    with inputs.open_input(file, reading, group) as given, outputs.progress_on_stderr() as progress:
        candidates: dict[str, Any] = {
            "family": arguments.words(family) or given.default_family,
            "n_components": arguments.sizes(components) if components else None,
            "covariance_type": arguments.words(covariance_type),
        }
        chosen = mixcheck.select(
            given.x,
            **given.keywords,
            **{name: value for name, value in candidates.items() if value},
            **arguments.constraint_keywords(constraints, given.example),
            lrt=lrt,
            loo=loo,
            random_state=seed,
            progress=progress,
        )
    chosen = given.noted(chosen)
    record = chosen.to_dict() | given.counts
    outputs.emit(lambda: terminal.show_selection(chosen, given.n_skipped), record, json)


@app.command()
@spread_options
def prune(
    *,
    file: options.DataFile = None,
    reading: options.Reading,
    family: options.FamilyName = None,
    components: Annotated[
        int, option("--components", "How many to start from (default 10).", MODEL, "K", "-k")
    ] = 10,
    covariance_type: options.Covariance = None,
    shared: options.Shared = None,
    point_mass: options.PointMass = None,
    seed: options.Seed = 0,
    json: options.Json = None,
) -> None:
    """Start from many components under a sparse prior, and see how many stay occupied."""
    from mixcheck import terminal
    from mixcheck.cli import arguments, inputs, outputs

    outputs.check_outputs([json], [file])
    known = options.Constraints(shared=shared, point_mass=point_mass)
    with inputs.open_input(file, reading) as given, outputs.progress_on_stderr() as progress:
        pruned = mixcheck.prune(
            given.x,
            family or given.default_family,
            components,
            covariance_type=covariance_type,
            **arguments.constraint_keywords(known, given.example),
            **given.keywords,
            random_state=seed,
            progress=progress,
        )
    pruned = given.noted(pruned)
    record = pruned.to_dict() | given.counts
    outputs.emit(lambda: terminal.show_pruned(pruned, given.n_skipped), record, json)


@app.command()
@spread_options
def relabel(
    *,
    draws: Annotated[
        list[Path],
        typer.Argument(metavar="DRAWS", help="A netCDF or .npz file, or CmdStan's CSV files."),
    ],
    data: Annotated[
        str | None, option("--data", "The data that the draws were fitted to.", DATA, "FILE")
    ] = None,
    reading: options.Reading,
    family: Annotated[
        str | None, option("--family", "Taken from the names if left out.", MODEL, "NAME")
    ] = None,
    covariance_type: options.Covariance = None,
    fixed: options.Fixed = None,
    point_mass: options.PointMass = None,
    method: Annotated[
        str, option("--method", "stephens (default), ecr or ordering.", MODEL, "NAME")
    ] = "stephens",
    name: options.Names = None,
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
    from mixcheck import compare, terminal
    from mixcheck.cli import arguments, inputs, outputs
    from mixcheck.saving.netcdf import write_netcdf

    outputs.check_outputs([json, output], [*draws, data])
    if data is None and reading.example is None:
        raise InputError("Give the data that the draws were fitted to, with --data FILE.")
    known = options.Constraints(fixed=fixed, point_mass=point_mass)
    with inputs.open_input(data, reading) as given:
        found = compare.relabel(
            arguments.read_draws(draws),
            given.x,
            family,
            method,
            names=arguments.pairs(name),
            also=arguments.words(also),
            leave=arguments.words(leave),
            covariance_type=covariance_type,
            **arguments.constraint_keywords(known, given.example),
            sample_weight=given.keywords.get("sample_weight"),
        )
    if output is not None:
        write_netcdf(found.posterior, output)
    record = found.to_dict() | given.counts
    outputs.emit(lambda: terminal.show_relabelling(found, output, given.n_skipped), record, json)
