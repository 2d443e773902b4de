"""`hmmlab forecast`."""

from typing import TYPE_CHECKING, Annotated, Any

import hmmlab as hl
from hmmlab.cli.options import DataFiles, DataOptions, Json, ModelFile, Output, To, Unknown, flag, option
from hmmlab.cli.output import Destination

if TYPE_CHECKING:
    from hmmlab.io.data import Data
    from hmmlab.io.results import Rows
    from hmmlab.live.forecast import Forecast

_MOST_CHOICES = 10_000  # that get a column each; a spreadsheet has 16,384


def command(
    model_file: ModelFile,
    files: DataFiles,
    options: DataOptions,
    steps: Annotated[int, option("N", "How many steps to forecast. By default, one.", "--steps", "-n")] = 1,
    level: Annotated[float, option("P", "The probability of the interval. By default, 0.95.")] = 0.95,
    residuals: Annotated[
        bool, flag("--residuals", "Instead, judge each step of the data by the steps before it.")
    ] = False,
    unknown: Unknown = "error",
    output: Output = None,
    to: To = None,
    json: Json = False,
) -> None:
    """Predict the states and observations that follow the data.

    A row for each step ahead has the states' probabilities, and those of the symbols or a mean and an interval.
    Of over 10,000 states or symbols, it has the likeliest one's probability only.
    With --residuals, a row for each step of the data has its log-likelihood, which is low at an anomaly, and
    its pseudo-residual, which is standard normal if the model is right.
    """
    model = hl.load(model_file)
    with options.using():
        from hmmlab.live.forecast import fraction

        destination = Destination(output, to, json, [model_file, *files])
    fraction(level, "level")
    with options.open(files, model) as data:
        if residuals:
            rows = _judged(model, data, unknown, destination.typed)
        else:
            rows = _ahead(model, data, model.forecast(data, steps, unknown=unknown), level, destination.typed)
    destination.send(rows)


def _by_column(model: "hl.HMM", stem: str, table: Any) -> dict[str, Any]:
    """A result with the shape of the observations, as a column for each of their numbers."""
    if table.ndim == 1:
        return {stem: table}
    names = model.columns or range(1, table.shape[1] + 1)
    return {f"{stem}_{name}": column for name, column in zip(names, table.T, strict=True)}


def _judged(model: "hl.HMM", data: "Data", unknown: str, typed: bool) -> "Rows":
    from hmmlab.io.results import steps

    columns = {"log_likelihood": model.step_scores(data, unknown=unknown).values}
    if not isinstance(model.emissions, hl.Precomputed):
        columns |= _by_column(model, "residual", model.residuals(data, unknown=unknown).values)
    return steps(data, columns, typed=typed)


def _ahead(model: "hl.HMM", data: "Data", forecast: "Forecast", level: float, typed: bool) -> "Rows":
    import dataclasses

    import numpy as np

    from hmmlab.arrays import require
    from hmmlab.io.layout import free_name
    from hmmlab.io.results import Rows, per_sequence, series, with_types

    count, steps, size = forecast.states.shape
    forecast = dataclasses.replace(forecast, states=forecast.states.reshape(-1, size))
    columns: dict[str, Any] = {"ahead": np.tile(np.arange(1, steps + 1), count)}

    def add(name: str, values: Any) -> None:
        columns[free_name(name, list(columns)) if name in columns else name] = values

    def add_choices(name: str, prefix: str, choices: Any, probabilities: Any) -> None:
        add(name, series(list(choices)).gather(probabilities.argmax(axis=1)))
        if len(choices) > _MOST_CHOICES:
            return add(prefix, probabilities.max(axis=1))
        for choice, values in zip(choices, probabilities.T, strict=True):
            add(f"{prefix}_{choice}", values)

    add_choices("state", "p", model.states, forecast.states)
    parts = {name: forecast[name] for name in getattr(model.emissions, "families", ())} or {"": forecast}
    for column, own in parts.items():
        if isinstance(own.emissions, hl.Categorical):
            require(8 * count * steps * len(own.emissions.symbols), "the forecast", "pass fewer sequences or steps")
            add_choices(column or "symbol", f"p_{column or 'symbol'}", own.emissions.symbols, own.probabilities)
        elif not isinstance(own.emissions, hl.Precomputed):
            for stem, table in zip(("mean", "low", "high"), (own.mean, *own.interval(level)), strict=True):
                for name, values in _by_column(model, f"{stem}_{column}" if column else stem, table).items():
                    add(name, values)
    frame = per_sequence(data, columns, np.arange(count).repeat(steps))
    who = frame.columns[: frame.width - len(columns)]
    if count == 1 and data.names is None and who == ["sequence"]:
        return Rows.of(frame.drop(who))
    return Rows.of(frame.with_columns(with_types(frame.select(who))) if typed else frame)
