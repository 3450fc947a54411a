# Writes splines.json, R's natural splines on simulated data, for tests/models/test_spline.py.
# From the repository's root, in the environment that reference.R describes: Rscript tests/data/r/splines.R

set.seed(1, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")
x <- round(rexp(60), 2)
y <- round(sin(3 * x) + rnorm(60, sd = 0.2), 3)
new <- c(-2, min(x), 0.333, 1.5, max(x), 9)

fits <- lapply(c(1, 2, 3, 4, 7, 12), function(df) {
  fit <- lm(y ~ splines::ns(x, df))
  list(
    df = df,
    knots = unname(c(min(x), attr(splines::ns(x, df), "knots"), max(x))),
    predicted = unname(predict(fit, data.frame(x = new))),
    left_out = unname(y - rstandard(fit, type = "predictive"))
  )
})
jsonlite::write_json(list(x = x, y = y, new = new, fits = fits), "tests/data/r/splines.json", auto_unbox = TRUE, digits = NA)
