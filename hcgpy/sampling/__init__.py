"""The sample and its survey design; bootstrap, jackknife and fold assignment."""
