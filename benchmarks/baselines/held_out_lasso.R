# glmnet's tuned lasso on a table of time, event, test (0 or 1) and predictors in each file named.
# Prints a line a file: the CPU seconds of the fit, then every patient's linear predictor.
suppressMessages({library(survival); library(glmnet)})
set.seed(0)
for (path in commandArgs(TRUE)) {
  table <- as.matrix(read.csv(path, header = FALSE))
  x <- table[, -(1:3)]
  train <- table[, 3] == 0
  y <- Surv(rank(table[train, 1], ties.method = "min"), table[train, 2])  # it refuses a time of 0
  seconds <- system.time(fit <- cv.glmnet(x[train, ], y, family = "cox", nfolds = 5))[["user.self"]]
  cat(seconds, predict(fit, x, s = "lambda.min"), "\n")
}
