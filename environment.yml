# The test environment: R and its packages. pip adds the Python packages of pyproject.toml.
name: hcgpy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - libpython # the shared library that reticulate loads
  - pip
  - rpy2>=3.6.7
  - r-base>=4.5.3,<4.6
  - r-reticulate>=1.46.0
  - r-generics>=0.1.4
  - r-ggplot2>=4.0.3
  - r-haven>=2.5.5
  - r-bit64>=4.8.6
  - r-withr>=3.0.3
  - r-pkgload>=1.5.3
  - r-boot>=1.3_32
  - r-tibble>=3.3.1
  - r-survival>=3.8_12
  - r-survey>=4.5
  - r-mice>=3.19.0
  - r-broom>=1.0.13
  - r-modelsummary>=2.6.0
  - r-mass>=7.3_66
  - r-nnet>=7.3_21
  - r-testthat>=3.3.2
  - r-lintr>=3.3.0_1
  - r-roxygen2>=8.1.0
  - r-lavaan>=0.7_2
  - r-mediation>=4.5.1
  - r-psych>=2.6.1
  - r-lme4>=2.0_6
