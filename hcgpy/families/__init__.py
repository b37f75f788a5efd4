"""The families of mediators and outcomes. Importing a family's module registers it."""

from hcgpy.families.binary import Binary
from hcgpy.families.count import Count
from hcgpy.families.family import Family
from hcgpy.families.gaussian import Gaussian
from hcgpy.families.nominal import Nominal
from hcgpy.families.ordinal import Ordinal
from hcgpy.families.survival import Survival

__all__ = ["Binary", "Count", "Family", "Gaussian", "Nominal", "Ordinal", "Survival"]
