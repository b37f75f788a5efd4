# This runs once, in the package's source directory, when the package is installed.
# A configure script would need Rtools on Windows, where the link to the core is most often lost.
if (!file.exists(file.path("inst", "python", "hcgpy", "__init__.py"))) {
  stop(
    "This copy of hcgr lacks its Python core. r-wrapper/inst/python/hcgpy should be a symbolic ",
    "link to the directory hcgpy beside r-wrapper, but a zip file or a clone can lose links.\n",
    "Delete r-wrapper/inst/python/hcgpy, copy the directory hcgpy to that path, then build and ",
    "install again.",
    call. = FALSE
  )
}
