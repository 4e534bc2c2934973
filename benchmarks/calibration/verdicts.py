"""How often a sound fit is trusted, and a planted fault is found."""

from contextlib import suppress

import mixcheck
from benchmarks.calibration import coverage
from benchmarks.calibration.scenarios import EVERY, SCENARIOS, NotPlantedError
from benchmarks.markdown import print_table, share
from mixcheck.compare.intervals.methods import METHODS

COUNTS = {name: scenario.count for name, scenario in SCENARIOS.items()}
FAULTS = [name for name, scenario in SCENARIOS.items() if scenario.findings]
_SOUND = [name for name in SCENARIOS if name not in FAULTS]
_MOST_ATTEMPTS = 20
_SHORT_CHAINS = 100


def run(name, repeat, rng):
    models = SCENARIOS[name].models
    return run_case(name, models[repeat % len(models)], rng)


def run_case(name, model, rng, methods=METHODS):
    """The verdict and the findings and, where there are true weights, the intervals."""
    scenario = SCENARIOS[name]
    case = _plant(scenario, model, rng)
    # Short chains rule out "trusted", so a fault that they miss is checked again in full.
    for cap in (_SHORT_CHAINS, None) if scenario.short else (None,):
        options = model.options | {"max_draws": cap} | case.options
        result = coverage.result_of(name, case._replace(options=options), rng)
        record = {"scenario": name, "model": str(model), **coverage.judged(name, result)}
        if found(record):
            break
    if case.truth is not None:
        bounds = coverage.weight_bounds(result, ["robust"] if scenario.findings else methods)
        record |= {"truth": case.truth, "bounds": bounds}
    return record


def _plant(scenario, model, rng):
    for _ in range(_MOST_ATTEMPTS):
        with suppress(NotPlantedError, mixcheck.DegenerateFitError):
            return scenario.make(model, rng)
    raise NotPlantedError(f"{_MOST_ATTEMPTS} data sets for {model} all lacked the fault")


def found(record):
    return any(
        code in record.get("findings", ()) for code in SCENARIOS[record["scenario"]].findings
    )


def print_tables(records):
    records = [each for each in records if not each.get("error", "").startswith("NotPlanted")]
    faults = coverage.of_scenarios(records, *FAULTS)
    wrongly, separated = coverage.trusted(faults), coverage.of_scenarios(records, "sound")
    print(
        f"Of all planted faults, {share(map(found, faults))} raised their finding, and "
        f"{coverage.share_trusted(faults)} were trusted. Where those had true weights, the robust "
        f"interval held {coverage.covered([r for r in wrongly if 'truth' in r], 'robust')}. Of "
        f"sound fits, {coverage.share_trusted(separated)} were trusted.",
        end="\n\n",
    )
    rows = []
    for name, scenario in SCENARIOS.items():
        own = coverage.of_scenarios(records, name)
        large = [record for record in own if record.get("n", 0) >= 1000]
        raised = (share(map(found, each)) if scenario.findings else "-" for each in (own, large))
        rows.append(
            [name, coverage.share_trusted(own), " or ".join(scenario.findings) or "-", *raised]
        )
    print_table(["Scenario", "Trusted", "Finding", "Raised", "Raised, n ≥ 1,000"], rows)

    rows = []
    for model in map(str, EVERY):
        own = [record for record in records if record.get("model") == model]
        planted = coverage.of_scenarios(own, *FAULTS)
        sound = (coverage.share_trusted(coverage.of_scenarios(own, name)) for name in _SOUND)
        rows.append([model, *sound, share(map(found, planted)), coverage.share_trusted(planted)])
    headers = ["Model", *(f"Trusted, {name}" for name in _SOUND), "Faults found", "Faults trusted"]
    print_table(headers, rows)

    fits = {name: coverage.of_scenarios(records, name) for name in _SOUND}
    fits["both"] = coverage.of_scenarios(records, *_SOUND)
    fits["both, if trusted"] = coverage.trusted(fits["both"])
    print_table(
        ["Fits", *METHODS],
        [
            [title, *(coverage.covered(own, each) for each in METHODS)]
            for title, own in fits.items()
        ],
        f"Coverage of 95% intervals on the weights, with {coverage.N_REPLICATES} bootstrap "
        "replicates. An interval that does not exist counts as a miss.",
    )
