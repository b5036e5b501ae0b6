# Nested cross-validation of Parisi et al. 2010 (repeats x 10 x 10) as plain loops over coxph.fit.
# Usage: Rscript nested_cv.R data.csv repeats [folds.csv result.csv]
# The CSV holds time, event (0/1), optionally a stratum, and numeric predictors, with no gaps.
# folds.csv replaces the random folds, so that another program's answer can be checked: a row for
# each patient, and for each outer fold a column of inner folds (1 to 10; 0 for its test patients).
library(survival)
args <- commandArgs(trailingOnly = TRUE)
if (!length(args) %in% c(2, 4)) stop("usage: nested_cv.R data.csv repeats [folds.csv result.csv]")
given <- if (length(args) == 4) as.matrix(read.csv(args[3]))
data <- read.csv(args[1])
repeats <- as.integer(args[2])
stopifnot(!anyNA(data), repeats >= 1)
x <- scale(as.matrix(data[setdiff(names(data), c("time", "event", "stratum"))]))
y <- Surv(data$time, data$event)
p <- ncol(x)
stratum <- data$stratum  # NULL without strata
control <- coxph.control()

cox <- function(x, y, strata, init = NULL) {
  coxph.fit(x, y, strata = strata, offset = NULL, init = init, control = control,
            weights = NULL, method = "efron", rownames = NULL, resid = FALSE)
}

# Event-balanced folds.
make_folds <- function(event, k = 10) {
  fold <- integer(length(event))
  fold[order(event, runif(length(event)))] <- rep_len(seq_len(k), length(event))
  fold
}

# Unweighted cumulative/dynamic AUC, averaged over events; tied scores earn nothing (staircase).
mean_auc <- function(risk, time, event, group) {
  at <- time[event == 1]
  cases <- outer(at, at, "<=")
  controls <- outer(time, at, ">")
  if (!is.null(group)) {
    cases <- cases & outer(group[event == 1], group[event == 1], "==")
    controls <- controls & outer(group, group[event == 1], "==")
  }
  wins <- colSums(cases * (outer(risk[event == 1], risk, ">") %*% controls))
  mean(wins / (colSums(cases) * colSums(controls)), na.rm = TRUE)
}

test_auc <- function(vars, beta, rows) {
  mean_auc(drop(x[rows, vars, drop = FALSE] %*% beta), data$time[rows], data$event[rows],
           stratum[rows])
}

# Backward elimination by likelihood; keep the model (p-1 .. 1 variables) best on the test rows.
# Of scores that differ only by rounding, as is common in small strata, the smaller model wins.
best_reduced <- function(train, test) {
  xt <- x[train, , drop = FALSE]
  yt <- y[train]
  st <- stratum[train]
  vars <- seq_len(p)
  beta <- cox(xt, yt, st)$coefficients
  best <- list(auc = NA, vars = integer())
  while (length(vars) > 1) {
    fits <- lapply(seq_along(vars), function(j) cox(xt[, vars[-j], drop = FALSE], yt, st, beta[-j]))
    j <- which.max(vapply(fits, function(f) f$loglik[2], 0))
    vars <- vars[-j]
    beta <- fits[[j]]$coefficients
    auc <- test_auc(vars, beta, test)
    if (!is.na(auc) && !isTRUE(auc < best$auc - 1e-12)) best <- list(auc = auc, vars = vars)
  }
  best
}

outer_fold <- function(train, test, fold = make_folds(data$event[train])) {
  stability <- numeric(p)
  total <- 0
  for (k in 1:10) {
    best <- best_reduced(train[fold != k], train[fold == k])
    if (is.na(best$auc)) next
    stability[best$vars] <- stability[best$vars] + best$auc
    total <- total + best$auc
  }
  size <- floor(sum(stability) / total + 0.5)
  vars <- order(-stability)[seq_len(size)]
  assess <- function(v) {
    test_auc(v, cox(x[train, v, drop = FALSE], y[train], stratum[train])$coefficients, test)
  }
  c(full = assess(seq_len(p)), reduced = assess(vars), size = size,
    setNames(seq_len(p) %in% vars, colnames(x)))
}

set.seed(1)
cpu <- system.time(result <- do.call(cbind, lapply(seq_len(repeats), function(r) {
  if (!is.null(given)) {
    return(apply(given, 2, function(f) outer_fold(which(f > 0), which(f == 0), f[f > 0])))
  }
  fold <- make_folds(data$event)
  vapply(1:10, function(k) outer_fold(which(fold != k), which(fold == k)), numeric(p + 3))
})))
if (!is.null(given)) write.csv(t(result), args[4], row.names = FALSE)
print(round(rowMeans(result, na.rm = TRUE), 3))
cat(sprintf("CPU seconds per repeat: %.2f\n", sum(cpu[1:2]) / repeats))
