"""The arguments of `fit`, as plain data."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Options:
    """The validated arguments of `fit`, which documents them."""

    treatment: str
    outcome: str
    mediators: list[str]
    moderators: list[str]
    covariates: list[str]
    form: str
    order: list[list[str]]
    required: list[list[str]]
    forbidden: list[list[str]]
    noise: str
    solver: str
    debias: str
    center: bool
    splines: dict[str, int]
    interactions: list[str]
    link: str | None
    weights: str | None
    cluster: str | None
    missing: str
    n_boot: int
    seed: int
    families: dict[str, str] = field(default_factory=dict)
    offset: str | None = None
    event: str | None = None
    horizon: float | None = None
    strata: str | None = None
    na: dict[str, list[Any]] = field(default_factory=dict)
    literal: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)

    def get_label(self, column: str) -> str:
        """Return the label of a column, or else its name."""
        return self.labels.get(column, column)

    def list_roles(self) -> list[tuple[str, str]]:
        """List each modeled column with its role, in the order of the model's variables."""
        return [
            *((name, "moderator") for name in self.moderators),
            *((name, "covariate") for name in self.covariates),
            (self.treatment, "treatment"),
            *((name, "mediator") for name in self.mediators),
            (self.outcome, "outcome"),
            *((name, role) for role, name in self.get_auxiliary_columns().items()),
        ]

    def get_auxiliary_columns(self) -> dict[str, str]:
        """Return the columns that the outcome's family reads besides the outcome, by argument."""
        named = {"offset": self.offset, "event": self.event}
        return {name: column for name, column in named.items() if column is not None}

    def get_sampling_columns(self) -> dict[str, str]:
        """Return the columns of the survey design, by argument."""
        named = {"weights": self.weights, "cluster": self.cluster, "strata": self.strata}
        return {name: column for name, column in named.items() if column is not None}

    def list_columns(self) -> list[str]:
        """List every column that is read."""
        return [name for name, _ in self.list_roles()] + list(self.get_sampling_columns().values())
