"""Example data sets."""

from importlib.resources import files

import pandas as pd


def nhefs() -> pd.DataFrame:
    """1,629 cigarette smokers of the NHANES I Epidemiologic Follow-up Study, 1971 to 1982.

    The data are from the US National Center for Health Statistics (NCHS), in the extract made by
    Miguel Hernán and James Robins for *Causal Inference: What If*, as carried under the MIT licence
    by Nick Huntington-Klein's ``causaldata``. NCHS allows their use for statistical analysis only,
    with no attempt to identify anyone.

    =====================  =========================================================
    ``qsmk``               1 if the participant quit smoking between 1971 and 1982
    ``sbp``, ``dbp``       systolic and diastolic blood pressure in 1982
    ``death``              1 if the participant died by 1992
    ``wt82_71``            weight change from 1971 to 1982, kg
    ``smkintensity82_71``  change in cigarettes a day from 1971 to 1982
    ``age``                age in 1971
    ``sex``                0 male, 1 female
    ``race``               0 white, 1 Black or other
    ``education``          a factor, from 1 (8th grade or less) to 5 (college or more)
    ``smokeintensity``     cigarettes a day in 1971
    ``smokeyrs``           years of smoking
    ``wt71``               weight in 1971, kg
    =====================  =========================================================
    """
    with files(__name__).joinpath("nhefs.csv").open() as file:
        return pd.read_csv(file).astype({"education": "category"})
