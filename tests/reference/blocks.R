# Reference values for block selection, forward selection and validation.
# Run from the repository root: Rscript tests/reference/blocks.R
suppressPackageStartupMessages({library(survival); library(MASS); library(norm); library(jsonlite)})
set.seed(2009); rngseed(2009)

markers <- paste0("m", 1:8)
draw <- function(n) {
  x <- round(mvrnorm(n, rep(0, 8), 0.6^abs(outer(1:8, 1:8, "-"))), 2)
  d <- setNames(data.frame(x), markers)
  d$age <- round(60 + 10 * rnorm(n) + 3 * d$m1)
  d$nodes <- rpois(n, 2)
  d$type <- sample(c("a", "b", "c"), n, TRUE)
  d$site <- sample(c("north", "south"), n, TRUE)
  eta <- with(d, 0.6 * m2 - 0.4 * m5 + 0.02 * (age - 60) + 0.15 * nodes + 0.8 * (type == "c"))
  death <- rexp(n, exp(eta) / 40); lost <- runif(n, 5, 60)
  transform(d, time = ceiling(pmin(death, lost)), event = as.integer(death <= lost))
}
training <- draw(150); validation <- draw(120)
cox <- function(terms, d, ...) coxph(reformulate(terms, "Surv(time, event)"), d, model = TRUE, ...)
backward <- function(terms, d, forced) {
  full <- do.call(coxph, list(reformulate(c(forced, terms), "Surv(time, event)"), d))
  stepAIC(full, scope = list(lower = reformulate(forced)), direction = "backward", trace = 0)
}
t_values <- function(fit) coef(fit) / sqrt(diag(vcov(fit)))

# One block, with strata and a category.
fit <- backward(c(markers, "type"), training, c("age", "strata(site)"))
own <- grep("^type", names(coef(fit)))
wald <- drop(coef(fit)[own] %*% solve(vcov(fit)[own, own], coef(fit)[own]))
one_block <- c(as.list(t_values(fit)[intersect(markers, names(coef(fit)))]),
               type = -qnorm(pchisq(wald, 2, lower.tail = FALSE) / 2))

# Gaps: casewise deletion in one block, and imputation in two blocks of four.
gappy <- training
for (m in markers) gappy[[m]][runif(150) < 0.2] <- NA
deleted <- t_values(backward(markers[1:5], na.omit(gappy[c(markers[1:5], "age", "time", "event")]), "age"))
allocation <- function() {
  t <- setNames(numeric(8), markers)
  kept <- t
  for (block in split(sample(markers), 1:2)) {
    x <- as.matrix(gappy[c("age", block)])
    summary <- prelim.norm(x); theta <- em.norm(summary, showits = FALSE)
    for (k in 1:3) {
      theta <- da.norm(summary, theta, steps = 5)
      completed <- data.frame(imp.norm(summary, theta, x), gappy[c("time", "event")])
      found <- t_values(backward(block, completed, "age"))[-1]
      t[names(found)] <- t[names(found)] + found / 3
      kept[names(found)] <- kept[names(found)] + 1 / 3
    }
  }
  rbind(t, kept)
}
runs <- replicate(200, allocation())
spread <- function(row) list(mean = rowMeans(runs[row, , ]), se = apply(runs[row, , ], 1, sd) / sqrt(200))

# Forward selection, with Harrell's R2 from the survival package's own R2 and its maximum.
baseline <- c("age", "strata(site)")
loglik <- function(terms) cox(c(baseline, terms), training)$loglik[2]
r2 <- function(terms) { r <- summary(cox(c(baseline, terms), training))$rsq; unname(r[1] / r[2]) }
panel <- character()
for (k in 1:4) {
  left <- setdiff(c(markers, "type"), panel)
  panel <- c(panel, left[which.max(sapply(left, function(m) loglik(c(panel, m))))])
}
models <- list(panel[1], panel[1:2], panel[1:3], "nodes", c(panel[1:3], "nodes"))
forward <- list(order = panel, loglik = sapply(models, loglik) - loglik(NULL),
                r2 = sapply(models, r2) - r2(NULL), next_gain = loglik(panel) - loglik(panel[1:3]))

# Validation of the panel m2, m5 and type, with frozen coefficients.
frozen <- function(terms, part = terms) {
  coefs <- coef(cox(c(baseline, terms), training))
  x <- model.matrix(reformulate(part), validation)[, -1, drop = FALSE]
  drop(x %*% coefs[colnames(x)])
}
chosen <- c("m2", "m5", "type")
validation$whole <- frozen(chosen, c("age", chosen))
validation$clinical <- frozen(NULL, "age")
validation$score <- frozen(chosen)
at <- function(score) cox(c(sprintf("offset(%s)", score), "strata(site)"), validation)$loglik[1]
c_index <- function(score) {
  formula <- reformulate(c(score, "strata(site)"), "Surv(time, event)")
  concordance(formula, validation, reverse = TRUE)$concordance
}
# The test's clinical model: a natural spline of age's normal scores, with Harrell's four knots.
z <- qnorm((rank(validation$age) - 0.5) / nrow(validation))
knots <- quantile(z, c(0.05, 0.35, 0.65, 0.95))
validation$curve <- splines::ns(z, knots = knots[2:3], Boundary.knots = knots[c(1, 4)])
validation$score <- resid(lm(score ~ curve + I(z^2) + I(z^3), validation))
curved <- c("curve", "strata(site)")
with_score <- cox(c("score", curved), validation)
gain <- at("whole") - at("clinical")
tested <- list(
  gain = gain, published_p = pchisq(2 * gain, 4, lower.tail = FALSE),
  slope = unname(coef(with_score)[1]), slope_low = confint(with_score)[1, 1],
  p = anova(cox(curved, validation), with_score)[2, 4] / 2,
  c_gain = c_index("whole") - c_index("clinical"),
  calibration = unname(coef(cox(c("whole", "strata(site)"), validation))))

write_json(list(training = as.list(training), gappy = as.list(gappy[markers]),
                validation = as.list(validation[names(training)]), one_block = one_block,
                deleted = as.list(deleted[-1]), t = spread("t"), retained = spread("kept"),
                forward = forward, tested = tested),
           "tests/reference/blocks.json", digits = 12, auto_unbox = TRUE, na = "null")
