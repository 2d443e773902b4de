"""`hmmlab fit`."""

import functools
import re
import warnings
from pathlib import Path
from typing import Annotated, Any

import hmmlab as hl
from hmmlab.cli.messages import INTERRUPTED, say, tell
from hmmlab.cli.options import DataFiles, DataOptions, Json, Scheduler, Unknown, Weights, flag, option
from hmmlab.cli.output import check_writable, print_json
from hmmlab.errors import FitWarning, InputError

_MANY_NUMBERS = 20  # more than a die or a scale of ratings has


def command(
    files: DataFiles,
    states: Annotated[
        str | None,
        option("N|A..B|NAMES", "How many states, a range to choose from, or names: fair,loaded.", "--states", "-k"),
    ] = None,
    emissions: Annotated[
        str | None,
        option("FAMILY", "categorical (the default), bernoulli, poisson, multinomial, gaussian, gaussian-full, ..."),
    ] = None,
    output: Annotated[Path | None, option("MODEL", "Save the model.", "--output", "-o")] = None,
    report: Annotated[Path | None, option("FILE", "Also write a page of HTML about the fit.")] = None,
    init: Annotated[Path | None, option("MODEL", "Start from this model.")] = None,
    topology: Annotated[str | None, option("KIND", "left-to-right, forward, banded or cyclic.")] = None,
    end: Annotated[bool, flag("--end", "Fit end probabilities too.")] = False,
    labels: Annotated[str | None, option("NAME", "The column of known states, empty where unknown.")] = None,
    weights: Weights = None,
    freeze: Annotated[
        list[str] | None, option("PART[:STATES]", "What stays as in --init: start, transitions, emissions, means, ...")
    ] = None,
    tie: Annotated[list[str] | None, option("A,B", "States that share their emissions.")] = None,
    prior: Annotated[
        list[str] | None, option("[PART=]COUNT", "A pseudocount: for all, or for start, transitions, end or emissions.")
    ] = None,
    method: Annotated[str, option("NAME", "baum-welch (the default) or viterbi.")] = "baum-welch",
    restarts: Annotated[int | None, option("N", "How many starts. By default, as suits the problem.")] = None,
    seed: Annotated[int, option("N", "Of the starts. By default 0.")] = 0,
    max_iter: Annotated[int, option("N", "The most iterations from one start. By default 1000.")] = 1000,
    tol: Annotated[float | None, option("X", "Stop when a step gains less log-likelihood.")] = None,
    criterion: Annotated[str | None, option("NAME", "What chooses in a range of states: bic, aic, held-out.")] = None,
    held_out: Annotated[str | None, option("SHARE|FILE", "Data to score each fit on, such as 0.2 of it.")] = None,
    unknown: Unknown = "error",
    json: Json = False,
    *,
    options: DataOptions,
    scheduler: Scheduler = None,
) -> None:
    """Find the model that explains the data best.

    Ctrl-C ends the search, and saves the best model so far.
    """
    from hmmlab import checks
    from hmmlab.columns import Frame
    from hmmlab.io.compression import ending_of
    from hmmlab.io.model_file import to_dict

    if output and str(output) == "-":
        raise InputError("-o takes the name of a file; --json prints the model")
    if output and ending_of(output) in (".csv", ".tsv", ".parquet", ".xlsx", ".bed", ".html"):
        raise InputError(f"{output}: -o saves the model, as JSON; for its states use decode, and for a page --report")
    check_writable(output, [*files, held_out or "-"])
    check_writable(report, filter(None, [*files, held_out, init, output]), piped=False)
    if report:
        from hmmlab.report import write_report
    start = hl.load(init) if init else None
    counts = _states(states, choosing=bool(held_out or criterion))
    if start is None and counts is None and not labels:
        raise InputError("say how many states to fit (--states 3), or give a model to start from (--init MODEL)")
    if start and isinstance(counts, range):
        raise InputError("--init settles the number of states, so there is no range to choose from")
    family = _family(options, emissions)
    opened: Any = functools.partial(options.spread, scheduler) if scheduler else options.open
    with opened(files, start, emissions=family, labels=labels, weights=weights) as data, warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)  # they are printed with the result
        observed = getattr(data, "observed", None)
        family = getattr(data, "families", None) or family
        if family == "categorical" and isinstance(observed, Frame) and len(observed.names) > 1:  # a range of columns
            family = dict.fromkeys(observed.names, family)
        known = start.states if start else counts if isinstance(counts, list) else ()
        keywords: dict[str, Any] = {
            "emissions": emissions if start else family,
            "topology": topology,
            "end": end,
            "labels": data.labels,
            "weights": data.weights,
            "freeze": _frozen(freeze, known),
            "tie": [_names(group, known) for group in tie] if tie else None,
            "prior": _prior(prior),
            "method": method,
            "restarts": restarts,
            "seed": checks.whole(seed, "--seed"),
            "max_iter": max_iter,
            "tol": tol,
            "unknown": unknown,
        }
        selection = None
        if isinstance(counts, range):
            aside = _held_out(held_out, options, family, observed)
            selection = hl.select(
                data, counts, held_out=aside, criterion=criterion and criterion.replace("-", "_"), **keywords
            )
        fit = selection.best if selection else hl.fit(data, counts, init=start, **keywords)
    if not (start or emissions or any(options.families.values())):
        _question_symbols(fit.model.emissions)
    if output:
        hl.save(fit.model, output)
    say(f"wrote {output}" if output else "the model was not saved: name a file with -o")
    if report:
        with options.using():
            write_report(report, selection or fit, None if scheduler else data, weights=data.weights, unknown=unknown)
        say(f"wrote {report}")
    if json:
        fields = ["log_likelihood", "aic", "bic", "n_parameters", "n_observations", "iterations", "converged"]
        result = {name: getattr(fit, name) for name in [*fields, "interrupted", "warnings"]}
        result |= {"selection": [row._asdict() for row in selection.table]} if selection else {}
        print_json(result | {"states": fit.model.n_states, "model": to_dict(fit.model)})
        for warning in fit.warnings:
            tell("warning", warning)
    else:
        print(selection or fit)
    if any(own.interrupted for own in (selection.fits.values() if selection else [fit])):
        say("hmmlab: interrupted; this is the best model so far")
        raise SystemExit(INTERRUPTED)


def _states(text: str | None, *, choosing: bool) -> int | range | list[Any] | None:
    from hmmlab.learning.template import MOST_STATES

    if text is None:
        return None
    if match := re.fullmatch(r"\s*(-?\d{1,99})(?:\s*(?:\.\.|-)\s*(\d{1,99}))?\s*", text):
        low, high = int(match[1]), int(match[2] or match[1])
        if not 1 <= low <= high <= MOST_STATES:
            raise InputError(f"--states must be from 1 to {MOST_STATES:,}, or a rising range of those, not {text}")
        return range(low, high + 1) if match[2] or choosing else low
    names = [name.strip() for name in text.split(",")]
    if len(names) < 2 or not all(names) or all(name.isdecimal() for name in names) or choosing:
        raise InputError(f"--states takes a number, a range such as 2..4, or names such as fair,loaded; not {text!r}")
    return names


def _family(options: DataOptions, emissions: str | None) -> Any:
    """The family, or one for each column if they differ. Several categorical columns have one each."""
    families = {name: own or emissions or "categorical" for name, own in options.families.items()}
    kinds = set(families.values()) or {emissions or "categorical"}
    if len(kinds) > 1 or (kinds == {"categorical"} and len(families) > 1):
        return families
    return kinds.pop()


def _question_symbols(family: Any) -> None:
    """Counts and measurements are easily fitted as symbols, which is the default."""
    for own in getattr(family, "families", {"": family}).values():
        if len(own.symbols) > _MANY_NUMBERS and not any(isinstance(symbol, str) for symbol in own.symbols):
            cause = f"{len(own.symbols):,} different numbers were taken for unrelated symbols"
            return tell("warning", f"{cause}; for counts give --emissions poisson, and for measurements gaussian")


def _names(text: str, known: Any) -> list[Any]:
    """States, by name or else by number."""
    spelt = {str(name): name for name in known}
    return [spelt.get(name, int(name) if name.isdecimal() else name) for name in map(str.strip, text.split(","))]


def _frozen(parts: list[str] | None, known: Any) -> dict[str, Any] | None:
    frozen: dict[str, Any] = {}
    for part in parts or ():
        names, _, which = part.partition(":")
        for name in names.split(","):
            whole = not which or frozen.get(name) is True
            frozen[name] = whole or [*frozen.get(name, []), *_names(which, known)]
    return frozen or None


def _prior(parts: list[str] | None) -> dict[str, float] | None:
    priors: dict[str, float] = {}
    for part in parts or ():
        name, _, count = part.rpartition("=")
        try:
            priors |= dict.fromkeys([name] if name else ["start", "transitions", "end", "emissions"], float(count))
        except ValueError:
            raise InputError(f"--prior takes a number, or a part and a number (transitions=1), not {part!r}") from None
    return priors or None


def _held_out(text: str | None, options: DataOptions, family: Any, observed: Any) -> Any:
    """A share, or a file's data in the columns that were `observed` in the data to fit."""
    from hmmlab.columns import Frame

    if text is None:
        return None
    if share := re.fullmatch(r"(\d*\.?\d+)(%?)", text):
        return float(share[1]) / (100 if share[2] else 1)
    columns: dict[str, Any] = {"column": observed.names} if isinstance(observed, Frame) else {}
    with options.open([text], emissions=family, **columns) as data:
        return data
