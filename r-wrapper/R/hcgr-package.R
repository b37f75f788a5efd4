#' @section Where to start:
#' [hcg()] fits a model, and [hcg_effects()] returns its effects. If Python does not start, run
#' [hcg_check_setup()].
#'
#' @section Conditions:
#' Every error has the class `hcg_error`, and one of these:
#'
#' * `hcg_input_error`: the data or an argument cannot be used.
#' * `hcg_file_error`: a file cannot be read or written.
#' * `hcg_setup_error`: Python, or a package that it needs, did not load.
#' * `hcg_python_error`: anything else. The condition's `traceback` says where it arose.
#'
#' Warnings have the class `hcg_warning`.
#' @keywords internal
"_PACKAGE"
