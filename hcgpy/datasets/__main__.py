"""Does quitting smoking change blood pressure through weight gain, and for whom?"""

import warnings

import hcgpy

# The summary counts the rows that were dropped.
warnings.filterwarnings("ignore", "Dropped", hcgpy.HcgWarning)
print(__doc__, end="\n\n")
print(
    hcgpy.fit(
        hcgpy.datasets.nhefs(),
        treatment="qsmk",
        outcome="sbp",
        mediators=["wt82_71", "dbp"],
        moderators=["age", "sex"],
        covariates=["race", "education", "smokeintensity", "smokeyrs", "wt71"],
        seed=1,
    )
)
