# Tune a lasso or ridge Cox model by five folds, leaving the clinical variables unpenalised.
# Usage: Rscript glmnet.R folder patients clinical alpha
# The folder's input.bin holds doubles, a column at a time: time, event, then the variables.
suppressPackageStartupMessages({library(survival); library(glmnet)})
args <- commandArgs(trailingOnly = TRUE)
input <- file.path(args[1], "input.bin")
data <- matrix(readBin(input, "double", file.size(input) / 8), as.integer(args[2]))
x <- data[, -(1:2)]
y <- Surv(data[, 1], data[, 2])
penalised <- as.numeric(seq_len(ncol(x)) > as.integer(args[3]))
tune <- function(columns) {
  cv.glmnet(x[, columns], y, family = "cox", alpha = as.numeric(args[4]), nfolds = 5,
            penalty.factor = penalised[columns])
}
set.seed(1)
invisible(tune(1:5))  # loads what it needs
cpu <- system.time(fit <- suppressWarnings(tune(seq_len(ncol(x)))))
writeBin(c(sum(cpu[1:2]), as.numeric(coef(fit, "lambda.min"))), file.path(args[1], "output.bin"))
