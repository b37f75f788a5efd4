# The dependencies in pyproject.toml, without the file readers of the command line.
# The core itself ships in inst/python.
requirements <- c(
  "jinja2>=3.1.6", "joblib>=1.6.0", "matplotlib>=3.11.2", "networkx>=3.7", "numba>=0.68.1,<0.69",
  "numpy>=2.5.5", "pandas>=3.1.2", "pyarrow>=27.0.0", "scikit-learn>=1.10.0", "scipy>=1.18.1",
  "threadpoolctl>=3.8.0", "tqdm>=4.70.2"
)
min_python_version <- "3.14"

modules <- new.env(parent = emptyenv())

.onLoad <- function(libname, pkgname) {
  reticulate::py_require(requirements, python_version = paste0(">=", min_python_version))
}

# Return the module inst/python/hcgr_bridge.py. Python starts on the first use.
get_bridge <- function() {
  if (is.null(modules$bridge)) {
    modules$bridge <- tryCatch(import_bridge(), error = function(error) {
      raise_error(
        "hcg_setup_error", "hcgr could not start its Python core: ", get_first_line(error),
        "\nRun hcg_check_setup() for the details."
      )
    })
  }
  modules$bridge
}

import_bridge <- function() {
  # reticulate does not apply py_require() to a Python that the user selects.
  python_version <- reticulate::py_config()$version
  if (python_version < min_python_version) {
    stop("Python ", python_version, " is too old: hcgr needs ", min_python_version, " or later.")
  }
  module <- reticulate::import_from_path("hcgr_bridge", system.file("python", package = "hcgr"))
  imported <- module$hcgpy$`__version__`
  expected <- getNamespaceVersion("hcgr")[[1]]
  if (imported != expected) {
    stop("hcgpy ", imported, " is already imported, and hcgr needs ", expected, ". Restart R.")
  }
  module
}

get_first_line <- function(error) {
  sub("\n.*", "", conditionMessage(error))
}

# Call a Python function by its dotted name, such as "hcgpy.Fit.effects", with named arguments.
call_core <- function(.name, ...) {
  arguments <- list(...)
  decode_value(call_bridge(.name, Map(encode_value, arguments, names(arguments))))
}

# As call_core(), with encoded arguments and result. Python's warnings and errors are raised in R.
call_bridge <- function(name, arguments) {
  reply <- get_bridge()$call_function(name, new_mapping(names(arguments), arguments))
  for (text in reply$warnings) {
    raise_warning(text)
  }
  if (!is.null(reply$error)) {
    error <- reply$error
    fields <- error[!names(error) %in% c("class", "message")]
    raise_error(error$class, error$message, fields = fields)
  }
  reply$value
}

query_fit <- function(.fit, .method, ...) {
  check_class(.fit, "hcg_fit")
  call_core(paste0("hcgpy.Fit.", .method), self = .fit, ...)
}

query_graph <- function(.graph, .method, ...) {
  check_class(.graph, "hcg_graph")
  call_core(paste0("hcgpy.Graph.", .method), self = .graph, ...)
}

#' Check that Python and the core load
#'
#' hcgr computes in Python. reticulate installs a Python with the packages needed when hcgr is first
#' used, which takes a network connection. To use a Python of your own, set the environment variable
#' `RETICULATE_PYTHON` to its path before R first starts Python. It must be Python 3.14 or later,
#' with a shared library. In a conda environment, that library is conda-forge's package `libpython`.
#'
#' @return Invisibly, a list: `ok`, whether the core loads; `python` and `python_version`, the
#'   interpreter; `core`, the directory that the core was imported from; `packages`, a data frame
#'   with each requirement's `version` or import `error`; and `error`, why the core did not load.
#' @examples
#' hcg_check_setup()
#' @export
hcg_check_setup <- function() {
  setup <- list(ok = FALSE)
  setup$error <- tryCatch(
    {
      config <- reticulate::py_config()
      setup$python <- config$python
      setup$python_version <- reticulate::import("platform")$python_version()
      setup$packages <- do.call(rbind, lapply(requirements, check_requirement))
      setup$core <- dirname(import_bridge()$hcgpy$`__file__`)
      setup$ok <- TRUE
      NULL
    },
    error = get_first_line
  )
  writeLines(describe_setup(setup))
  invisible(setup)
}

check_requirement <- function(requirement) {
  row <- data.frame(requirement, version = NA_character_, error = NA_character_)
  tryCatch(
    replace(row, "version", get_installed_version(sub(">=.*", "", requirement))),
    error = function(error) replace(row, "error", get_first_line(error))
  )
}

get_installed_version <- function(package) {
  reticulate::import(if (package == "scikit-learn") "sklearn" else package)$`__version__`
}

describe_setup <- function(setup) {
  packages <- setup$packages
  status <- ifelse(is.na(packages$error), packages$version, packages$error)
  c(
    sprintf(
      "hcgr %s, reticulate %s, R %s",
      getNamespaceVersion("hcgr"), getNamespaceVersion("reticulate"), getRversion()
    ),
    sprintf("Python %s at %s", setup$python_version, setup$python),
    sprintf("  %-22s %s", packages$requirement, status),
    if (setup$ok) {
      paste("The core loads, from", setup$core)
    } else {
      c(
        paste("The core does not load:", setup$error),
        paste("hcgr needs Python", min_python_version, "or later, with a shared library."),
        "Set RETICULATE_PYTHON to such a Python, or unset it for reticulate to install one, and",
        "restart R. If a conda environment has no shared library, add it with:",
        "  conda install --channel conda-forge libpython",
        "A Python of your own also needs:",
        paste("  python -m pip install", paste0('"', requirements, '"', collapse = " "))
      )
    }
  )
}
