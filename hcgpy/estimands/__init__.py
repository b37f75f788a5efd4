"""What is estimated: target populations, interventions and effect scales."""
