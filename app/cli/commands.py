"""The commands. Each imports what it needs when it runs, so that --help and errors come at once."""

from collections.abc import Callable, Collection
from functools import wraps
from inspect import Parameter, Signature
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, get_args

import typer

import mixcheck
from mixcheck.cli import options
from mixcheck.cli.arguments import read_draws, read_estimate
from mixcheck.cli.flags import Flag, declared, gathered
from mixcheck.cli.options import Data, Json, Questions, Showing, argument, output
from mixcheck.cli.startup import prepare_process
from mixcheck.core.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(is_asked: bool) -> None:
    if is_asked:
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


def _command(without: Collection[str] = ()) -> Callable[[Callable[..., None]], None]:
    """Make a function a command, with every option that it declares except those named."""

    def register(function: Callable[..., None]) -> None:
        @wraps(function)
        def run(**typed: Any) -> None:
            given = {name: v for name, v in typed.items() if v is not None}
            gathered(function, given)

        parameters = [_parameter(*each) for each in declared(function) if each[0] not in without]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        vars(run).update(__signature__=Signature(parameters))
        app.command()(run)

    return register


def _parameter(name: str, kind: Any, flag: Flag) -> Parameter:
    """In the form that Typer reads. What is not given is None."""
    shown: dict[str, Any] = {"help": flag.help, "metavar": flag.metavar, "show_default": False}
    if flag.panel == options.POSITIONAL:
        default = typer.Argument(None if NoneType in get_args(kind) else ..., **shown)
    else:
        default = typer.Option(None, *flag.names, rich_help_panel=flag.panel, **shown)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=kind)


@_command()
def check(
    data: Data,
    model: options.Checking,
    elsewhere: options.Elsewhere,
    asked: Questions,
    showing: Showing,
    save: Annotated[Path | None, output("Save the whole result as netCDF.", "PATH")] = None,
    memberships: Annotated[
        Path | None, output("Write each row's probabilities as CSV.", "PATH")
    ] = None,
    strict: Annotated[bool, output("Exit with 1 unless the verdict is trusted.")] = False,
) -> None:
    """Fit a mixture by EM and by NumPyro, and say whether to trust it."""
    from mixcheck.cli import inputs, outputs

    estimate, draws = elsewhere.get("estimate"), elsewhere.get("draws", [])
    outputs.check_outputs(
        [showing.json, save, showing.report, memberships], [data.file, estimate, *draws]
    )
    if "names" in elsewhere and not draws:
        raise InputError("--name maps the variables of --draws; give that too.")
    if estimate is not None:
        elsewhere["estimate"] = read_estimate(estimate)
    if draws:
        elsewhere["draws"] = read_draws(draws)
    with inputs.open_input(data) as given, outputs.progress_on_stderr() as progress:
        if memberships is not None and given.table is None:
            raise InputError("--memberships needs a single file, not a folder of them.")
        from mixcheck.cli import questions, results

        example = None if elsewhere else given.example  # a fit brings a model of its own
        keywords = given.keywords | model.with_example(example) | elsewhere
        groups = dict.fromkeys(keywords.get("groups", ()))
        questions.validate(asked, len(data.columns or ()), keywords.get("n_components"), groups)
        result = mixcheck.check(given.x, **keywords, progress=progress)
        result = result.with_intervals(*questions.interval_methods(asked), progress=progress)
    result = results.with_origin(result, given)
    if save is not None:
        result.save(save)
    if memberships is not None:
        results.write_memberships(result, given, memberships)
    results.present(result, asked, showing)
    if strict and result.verdict != "trusted":
        raise typer.Exit(1)


@_command()
def report(
    file: Annotated[Path, argument("A result that --save wrote.", "FILE")],
    asked: Questions,
    showing: Showing,
) -> None:
    """Show a saved result, ask it more, or write its report, without sampling again."""
    from mixcheck.cli import outputs, questions, results

    outputs.check_outputs([showing.json, showing.report], [file])
    with outputs.progress_on_stderr() as progress:
        result = mixcheck.load(file)
        questions.validate(asked, len(result.names), result.n_components, result.groups)
        result = result.with_intervals(*questions.interval_methods(asked), progress=progress)
    results.present(result, asked, showing)


@_command(without=["subject"])
def fit(data: Data, model: options.Model, json: Json = None) -> None:
    """Find the maximum-likelihood estimate by EM alone."""
    from mixcheck.display.summaries import of_fit

    _summarise("fit", of_fit, data, model, json)


@_command(without=["subject"])
def select(data: Data, model: options.Candidates, json: Json = None) -> None:
    """Compare numbers of components, covariance types and families."""
    from mixcheck.display.summaries import of_selection

    _summarise("select", of_selection, data, model, json)


@_command(without=["subject", "group", "n_components", "fixed"])
def prune(data: Data, model: options.Pruning, json: Json = None) -> None:
    """Start from many components under a sparse prior, and see how many stay occupied."""
    from mixcheck.display.summaries import of_pruned

    _summarise("prune", of_pruned, data, model, json)


def _summarise(
    name: str, show: Callable[..., Any], data: Data, model: options.Model, json: str | None
) -> None:
    """Call the library's function of that name, which is imported only once the data are read."""
    from mixcheck.cli import inputs, outputs

    outputs.check_outputs([json], [data.file])
    with inputs.open_input(data) as given, outputs.progress_on_stderr() as progress:
        keywords = given.keywords | model.with_example(given.example)
        found = getattr(mixcheck, name)(given.x, **keywords, progress=progress)
    found = given.noted(found)
    outputs.emit(show(found, given.n_skipped), found.to_dict() | given.counts, json)


@_command(without=["subject", "group", "n_components", "shared", "random_state"])
def relabel(
    draws: Annotated[
        list[Path], argument("A netCDF or .npz file, or CmdStan's CSV files.", "DRAWS")
    ],
    data: options.DataOfDraws,
    model: options.Relabelling,
    path: Annotated[
        Path | None, output("Write the relabelled draws.", "PATH", ("-o", "--output"))
    ] = None,
    json: Json = None,
) -> None:
    """Undo label switching in posterior draws made elsewhere."""
    from mixcheck import compare
    from mixcheck.cli import inputs, outputs
    from mixcheck.display.summaries import of_relabelling
    from mixcheck.saving.netcdf import write_netcdf

    outputs.check_outputs([json, path], [*draws, data.file])
    if data.file is None and data.example is None:
        raise InputError("Give the data that the draws were fitted to, with --data FILE.")
    with inputs.open_input(data) as given:
        keywords = given.keywords | model.with_example(given.example)
        found = compare.relabel(read_draws(draws), given.x, **keywords)
    if path is not None:
        write_netcdf(found.posterior, path)
    record = found.to_dict() | given.counts
    outputs.emit(of_relabelling(found, path, given.n_skipped), record, json)
