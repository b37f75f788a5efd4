"""The targets for time and memory. R's peers run with their defaults, on one core."""

from dataclasses import dataclass, replace

from speed_data import NHEFS_ROLES, S3
from speed_jobs import Call, Job, Startup
from speed_programs import make_empty_cache_environment, make_read_only_environment

from hcgpy.graph.constraints import sort_topologically


@dataclass(frozen=True)
class Target:
    """A job's limit: `allowed` units, plus `factor` times its peer's time."""

    case: str
    task: str
    job: Job
    allowed: float = 0.0
    peer: str = ""
    peer_job: Job | None = None
    factor: float = 0.0
    unit: str = "s"  # or MB, of peak memory

    @property
    def description(self) -> str:
        """The limit, as text."""
        terms = [f"{self.factor:g} × peer"] if self.peer else []
        return " + ".join(terms + ([f"{self.allowed:g} {self.unit}"] if self.allowed else []))


def build_lavaan_model() -> str:
    """Return S3's true graph in lavaan's syntax."""
    parents = S3.edges().groupby("target")["source"].agg(" + ".join)
    return "; ".join(f"{node} ~ {terms}" for node, terms in parents.items()).replace(":", "_")


def make_dagma_target(name: str, factor: float) -> Target:
    """Return a target for a scenario's whole bootstrap, relative to one DAGMA graph."""
    peer = Call("dagma", name, arguments={"scenario": name}, required_package="dagma")
    task = f"{name}, n = 1,000"
    return Target(name, task, Call("analysis", name), 0, "DAGMA, one graph", peer, factor)


def make_r_target(task: str, job: Call) -> Target:
    """Return a target for a call from R, relative to the same call from Python."""
    return Target("R", f"From R: {task}", replace(job, interface="R"), 0.02, "Python", job, 1.2)


# The nine profiles at which PyProcessMacro reports: each moderator's mean, and ± one SD.
GRID = {"at": {name: [-0.5, 0.0, 0.5] for name in S3.names("moderator")}}
ORDER = [S3.names()[j] for j in sort_topologically(S3.weights) if S3.nodes[j].role == "mediator"]
DEATH = {"outcome": "death", "mediators": [*NHEFS_ROLES["mediators"], "smkintensity82_71"]}
PROBIT = {"link": "probit"}
MILLION_MB = 8.0 * len(S3.names("moderator", "treatment", "mediator", "outcome"))

ORDERED = Call("analysis", "S3", {"order": ORDER}, GRID)
LEARNED = Call("analysis", "S3", arguments=GRID)
LINEAR = Call("analysis", "S3", {"form": "linear"}, GRID)
HUNDRED_THOUSAND, MILLION = Call("analysis", "S3-100k"), Call("analysis", "S3-million")
EACH_ROW = Call("effects", "S3-100k", arguments={"at": "data"})
FRAMING = Call("analysis", "framing", PROBIT)

PROCESS = (
    "PyProcessMacro, model 10",
    Call("process_macro", "S3", {}, GRID, required_package="pyprocessmacro"),
)
LAVAAN = (
    "lavaan, fixed graph",
    Call("lavaan", "S3", {}, {"model": build_lavaan_model()}, "R", "lavaan"),
)
MEDIATE = "mediation::mediate", Call("mediate", "framing", PROBIT, {}, "R", "mediation")

TARGETS = [
    Target("S3-order", "S3, n = 500, order given", ORDERED, 0, *PROCESS, 0.5),
    Target("S3", "S3, n = 500", LEARNED, 0.5),
    Target("S3", "S3, n = 500", LEARNED, 0, *PROCESS, 0.5),
    Target("S3-linear", 'S3, n = 500, form="linear"', LINEAR, 0, *PROCESS, 1 / 3),
    Target("lavaan", "S3, n = 500", LEARNED, 0, *LAVAAN, 1 / 200),
    make_dagma_target("S4", 3),
    make_dagma_target("S5", 1),
    make_dagma_target("S6", 1),
    Target("200-mediators", "200 mediators, n = 2,000", Call("analysis", "200-mediators"), 300),
    Target("million", "S3, n = 1,000,000", MILLION, 5),
    Target("million", "S3, n = 1,000,000", MILLION, 0, "hcgpy, n = 100,000", HUNDRED_THOUSAND, 12),
    Target(
        "million", "S3, n = 1,000,000; 1 GB beyond the data", MILLION, 1000 + MILLION_MB, unit="MB"
    ),
    Target("each-row", "Effects for each of 100,000 rows", EACH_ROW, 10),
    Target("each-row", "Effects for each of 100,000 rows", EACH_ROW, 1000, unit="MB"),
    Target("start-warm", "New process, warm cache", Startup(), 2.5),
    Target("start-cold", "New process, first time", Startup(make_empty_cache_environment), 20),
    Target(
        "start-read-only", "New process, nowhere to cache", Startup(make_read_only_environment), 20
    ),
    Target("framing", "Framing, probit outcome", FRAMING, 0, *MEDIATE, 1 / 20),
    Target("death", "NHEFS, death, three mediators", Call("analysis", "small", DEATH), 5),
    make_r_target("NHEFS", Call("analysis", "small")),
    make_r_target("NHEFS, the table of effects alone", Call("effects", "small")),
    make_r_target("S3, n = 500", LEARNED),
    make_r_target("S3, n = 100,000", HUNDRED_THOUSAND),
]
