# Time the call that a JSON argument describes, and print the times as JSON.
# As in speed_worker.py, each function does the untimed setup, and returns the task to time.

fit_data <- function(job) {
  do.call(hcgr::hcg, c(list(job$data), job$fit, progress = FALSE))
}

# hcgr's function for a Python method, such as hcg_simulate() for Graph.simulate.
get_r_function <- function(task) {
  if (task %in% c("summary", "predict")) {
    return(match.fun(task))
  }
  getExportedValue("hcgr", paste0("hcg_", sub("Graph.", "", task, fixed = TRUE)))
}

prepare_method <- function(job) {
  subject <- fit_data(job)
  if (startsWith(job$task, "Graph.")) {
    subject <- hcgr::hcg_graph(subject)
  }
  if (identical(job$arguments$at, "data")) {
    job$arguments$at <- job$data
  }
  query <- get_r_function(job$task)
  function() do.call(query, c(list(subject), job$arguments))
}

prepare_plot <- function(job) {
  draw <- prepare_method(job)
  file <- tempfile(fileext = ".png")
  function() ggplot2::ggsave(file, draw(), width = 8, height = 6, dpi = 100)
}

preparers <- list(
  analysis = function(job) {
    # Starts Python.
    hcgr::hcg_scenario("S1")
    function() do.call(hcgr::hcg_effects, c(list(fit_data(job)), job$arguments))
  },
  screen = function(job) {
    hcgr::hcg_scenario("S1")
    resampling <- names(job$fit) %in% c("n_boot", "seed")
    function() {
      screen <- do.call(hcgr::hcg_screen, c(list(job$data), job$fit[!resampling], progress = FALSE))
      hcgr::hcg_effects(do.call(hcgr::hcg_fit, c(list(screen), job$fit[resampling])))
    }
  },
  load = function(job) {
    hcgr::hcg_save(fit_data(job), job$arguments$path)
    function() hcgr::hcg_load(job$arguments$path)
  },
  compare_graphs = function(job) {
    graph <- hcgr::hcg_graph(fit_data(job))
    function() hcgr::hcg_compare_graphs(graph, graph)
  },
  random_graph = function(job) {
    hcgr::hcg_scenario("S1")
    function() do.call(hcgr::hcg_random_graph, job$arguments)
  },
  lavaan = function(job) {
    loadNamespace("lavaan")
    moderators <- job$fit$moderators
    interactions <- paste0(moderators, "_", job$fit$treatment)
    job$data[interactions] <- job$data[moderators] * job$data[[job$fit$treatment]]
    function() {
      lavaan::parameterEstimates(lavaan::sem(
        job$arguments$model, job$data,
        auto.cov.y = FALSE, se = "bootstrap", bootstrap = job$fit$n_boot
      ))
    }
  },
  mediate = function(job) {
    loadNamespace("mediation")
    roles <- job$fit
    predictors <- c(roles$treatment, roles$covariates)
    function() {
      # mediate() evaluates each model's call again, so the call must hold values, not names.
      m <- do.call("lm", list(reformulate(predictors, roles$mediators), job$data))
      outcome <- reformulate(c(predictors, roles$mediators), roles$outcome)
      y <- do.call("glm", list(outcome, binomial(roles$link), job$data))
      summary(mediation::mediate(
        m, y,
        treat = roles$treatment, mediator = roles$mediators, boot = TRUE, sims = roles$n_boot
      ))
    }
  }
)

time_task <- function(prepare, policy) {
  time_once <- function() {
    task <- prepare()
    start <- Sys.time()
    task()
    as.numeric(Sys.time() - start, units = "secs")
  }
  first <- time_once()
  if (first >= policy$single_run_seconds) {
    return(first)
  }
  seconds <- time_once()
  while (length(seconds) < policy$repeats && sum(seconds) < policy$budget_seconds) {
    seconds <- c(seconds, time_once())
  }
  seconds
}

job <- jsonlite::fromJSON(commandArgs(trailingOnly = TRUE))
.libPaths(c(job$library, .libPaths()))
job$data <- read.csv(job$file, stringsAsFactors = TRUE)
job$fit <- Filter(length, job$fit)
prepare <- preparers[[job$task]]
if (is.null(prepare)) {
  prepare <- if (startsWith(job$task, "plot_")) prepare_plot else prepare_method
}
writeLines(jsonlite::toJSON(time_task(function() prepare(job), job$policy), digits = NA))
