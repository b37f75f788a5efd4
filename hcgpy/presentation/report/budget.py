"""A cost model that limits the profiles a report evaluates, so that it is written in seconds."""

from hcgpy.inference.study import Study


def count_affordable_profiles(study: Study, seconds: float) -> int:
    """Estimate how many profiles can be evaluated in `seconds`, from operation counts alone."""
    design, cost = study.design, study.estimator.estimate_profile_cost()
    replicate_count = len(study.bootstrap) + len(study.point)
    return int(1e9 * seconds / (cost * replicate_count * len(design.comparisons)))
