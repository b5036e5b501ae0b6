# Reference values for the marker chapter, on survival's own copy of gbsg.
# To remake marker.json: Rscript tests/reference/marker.R tests/reference/marker.json
suppressPackageStartupMessages({library(survival); library(splines); library(jsonlite)})
tight <- coxph.control(eps = 1e-12, toler.chol = 1e-13, iter.max = 100)
spline <- function(x) {
  at <- quantile(x, c(0.05, 0.35, 0.65, 0.95))
  ns(x, knots = at[2:3], Boundary.knots = at[c(1, 4)])
}
curved <- function(x) spline(qnorm((rank(x) - 0.5) / length(x)))
data <- transform(gbsg, time = rfstime / 365.25, pr = log(pmax(pgr, 0.5)), grade = factor(grade),
                  size_class = cut(size, c(0, 20, 50, Inf)))
data$z <- data$pr / sd(data$pr)
data$er_z <- data$er / sd(data$er)
fit <- function(terms, rows = data)
  coxph(as.formula(paste("Surv(time, status) ~ strata(meno) +", terms)), rows, control = tight)
usual <- "curved(age) + curved(nodes) + grade + hormon"
adjusted <- function(terms, rows = data) fit(paste(usual, "+", terms), rows)
last <- function(model, count = 1) unname(tail(summary(model)$conf.int, count)[, c(1, 3, 4), drop = FALSE])
test <- function(smaller, larger) anova(smaller, larger)[2, 4]
effect <- function(term, count = 1)
  list(ratios = last(adjusted(term), count), p = test(fit(usual), adjusted(term)))
period <- function(k) last(adjusted("z", transform(data, status = status * ((time > 2) == k))))
# A hazard that steps up after 55 years of age, and a marker that steps up with it.
stepped <- transform(data, time = time / (1 + 4 * (age > 55)), m = 2 * (age > 55) + sin(pid))
with_step <- function(terms) fit(paste("curved(age) + I(age > 55)", terms), stepped)
marked <- with_step("+ I(m / sd(m))")

write_json(list(
  pr = effect("z"), er = effect("er_z"), size_class = effect("size_class", 2),
  stepped = list(ratios = last(marked), p = test(with_step(""), marked)),
  doubling = last(adjusted("I(pr / log(2))")),
  unadjusted = list(ratios = last(fit("z")), p = summary(fit("z"))$logtest[[3]]),
  together = last(adjusted("er_z + size_class + z")),
  hormon = last(fit("curved(age) + curved(nodes) + grade + er_z + size_class + z + hormon")),
  by_treatment = list(ratios = last(adjusted("z:factor(hormon)"), 2),
                      p = test(adjusted("z"), adjusted("z:factor(hormon)"))),
  by_size = list(ratios = last(adjusted("size_class + z:size_class"), 3),
                 p = test(adjusted("size_class + z"), adjusted("size_class + z:size_class"))),
  shape = list(p = test(fit(usual), adjusted("spline(pr)")), p_curved = test(adjusted("z"), adjusted("spline(pr)"))),
  zph = cox.zph(adjusted("z"))$table["z", "p"],
  periods = rbind(period(FALSE), period(TRUE))
), commandArgs(TRUE)[1], digits = 12, auto_unbox = TRUE, pretty = TRUE)
