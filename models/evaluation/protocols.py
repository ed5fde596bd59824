"""Any protocol by its name, with that protocol's defaults."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, get_args

from penward.models.evaluation.bae import evaluate_bae
from penward.models.evaluation.dataset import Dataset
from penward.models.evaluation.draws import FieldProtocol
from penward.models.evaluation.field import evaluate_field
from penward.models.evaluation.profile import checksum, pad_profile
from penward.models.evaluation.report import Report
from penward.models.evaluation.sales import evaluate_sales
from penward.models.evaluation.tatarchuk import evaluate_tatarchuk
from penward.models.verifier.enrolment import enrol
from penward.models.verifier.weights import shipped

_PROFILES = {
    "pad": "Pad profile: x and y at 100 dpi and 100 Hz, the contact bit, and no pressure or tilt.",
    "full": "Full profile: the signatures as they were recorded.",
}


class _Protocol(NamedTuple):
    run: Callable[..., Report]
    draws: int = 10
    profile: str = "pad"


_PROTOCOLS = {
    **{
        name: _Protocol(partial(evaluate_field, protocol=name, enrol=enrol))
        for name in get_args(FieldProtocol)
    },
    "sales": _Protocol(evaluate_sales),
    "tatarchuk": _Protocol(partial(evaluate_tatarchuk, enrol=enrol), draws=5, profile="full"),
    "bae": _Protocol(evaluate_bae),
}


def run_protocol(
    dataset: Dataset,
    name: str,
    *,
    draws: int | None = None,
    seed: int = 0,
    references: int | None = None,
    forgeries: int | None = None,
    profile: str | None = None,
    progress: bool = False,
    workers: int | None = None,
) -> Report:
    """Run a protocol on signatures as they were read. None stands for the protocol's own default."""
    protocol = _PROTOCOLS[name]
    draws, profile = draws or protocol.draws, profile or protocol.profile
    notes = [_PROFILES[profile]]
    seen = _trained_on(dataset) if name != "bae" else []
    if seen:
        notes.append(
            f"The shipped weights were trained on {len(seen)} of these {len(dataset.writers)} writers, so "
            "the figures that use them are better than new writers would get. docs/accuracy.md has fair ones."
        )
    if dataset.ignored:
        notes.append(
            f"Files that fit neither layout, ignored: {len(dataset.ignored)}, such as {dataset.ignored[0]}."
        )
    report = protocol.run(
        dataset.mapped(pad_profile) if profile == "pad" else dataset,
        draws=draws,
        seed=seed,
        progress=progress,
        workers=workers,
        **{name: count for name, count in (("references", references), ("forgeries", forgeries)) if count},
    )
    settings = {"protocol": name, "dataset": dataset.name, "profile": profile, "draws": draws, "seed": seed}
    return replace(
        report, data={**settings, "trained_on": seen, **report.data}, notes=[*notes, *report.notes]
    )


def _trained_on(dataset: Dataset) -> list[str]:
    """The writers who have a signature that the shipped weights saw."""
    seen = set(shipped().trained_on.tolist())
    return [
        w.name for w in dataset.writers if any(checksum(dataset.signatures[at]) in seen for at in w.genuine)
    ]
