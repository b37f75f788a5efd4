library(testthat)
library(hcgr)

test_check("hcgr")
