# Writes reference.json, R's answers on simulated data, for tests/comparison/test_against_r.py.
# The tests read that file and never need R. To write it again (two minutes), from the repository's root:
#
#   micromamba create -n fastmcp-r -c conda-forge r-base=4.4 r-agricolae r-car r-desctools r-emmeans \
#     r-jsonlite r-multcomp r-mvtnorm r-nortest r-pmcmrplus r-rstatix
#   micromamba run -n fastmcp-r Rscript tests/data/r/reference.R
#
# Each case names its `source`: a function of R or of a package, or "definition" where none has the procedure.
# Differences are the first group of a pair less the second.

packages <- c(
  "agricolae", "car", "DescTools", "emmeans", "jsonlite", "multcomp", "mvtnorm", "nortest", "PMCMRplus", "rstatix"
)
set.seed(1, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")


# Data. All are drawn here, so that a package that uses random numbers cannot change them. --------------------------

normal_groups <- function(means, sizes, sds = 1, digits = 2) {
  groups <- Map(function(mean, size, sd) round(rnorm(size, mean, sd), digits), means, sizes, sds)
  setNames(groups, letters[seq_along(groups)])
}

# Groups with these sample means and a standard deviation of 1, so that a design's point does not rest on the seed.
exact_groups <- function(means, size) {
  groups <- lapply(means, function(mean) round(mean + as.vector(scale(rnorm(size))), 3))
  setNames(groups, letters[seq_along(groups)])
}

in_blocks <- function(groups, digits) {
  effects <- rnorm(length(groups[[1]]), sd = 2)
  lapply(groups, function(values) round(values + effects, digits))
}

design <- function(groups, alpha = 0.05, blocked = FALSE) list(groups = groups, alpha = alpha, blocked = blocked)

designs <- list(
  balanced = design(normal_groups(c(11, 10, 12.5, 10.5), 8)),
  unequal_sizes = design(normal_groups(c(1, 2.5, 0, 1.5, 0.5), c(5, 12, 7, 15, 6)), alpha = 0.1),
  unequal_variances = design(normal_groups(c(0, 4, 1.5, -2), c(12, 6, 9, 7), sds = c(0.5, 3, 1, 2))),
  ties = design(normal_groups(c(4, 6, 2), c(9, 7, 8), sds = 1.2, digits = 0), alpha = 0.01),
  two_groups = design(normal_groups(c(0, 1.2), c(7, 10))),
  blocks = design(in_blocks(normal_groups(c(1, 0, 2.5, 1.5), 8), digits = 2), blocked = TRUE),
  tied_blocks = design(in_blocks(normal_groups(c(5, 7, 5.5), 11), digits = 0), blocked = TRUE),
  # Each range test finds a pair whose own range is significant inside a range that is not.
  stopping_rule = design(exact_groups(c(1.24, 0, 2.74, 1.22, 1.26), 6)),
  # The t test of the extreme pair rejects and the F test does not, which separates "lsd" from "t".
  weak_f = design(exact_groups(c(0, 0.62, -0.62, 0.02), 6))
)
designs$ties$groups$d <- rev(designs$ties$groups$a) # tied means as well as tied values

# Scores of four models on shared splits, whose difficulty is common to them.
resampled_scores <- function(splits) {
  difficulty <- rnorm(splits, sd = 0.03)
  lapply(normal_groups(c(0.3, 0.22, 0.2, 0.26), splits, 0.015, 4), function(scores) round(scores + difficulty, 4))
}
fold_scores <- resampled_scores(15)
five_by_two_scores <- resampled_scores(10)

# Three classes, so that two classifiers can both be wrong and still disagree.
truth <- sample(0:2, 90, replace = TRUE)
predictions <- lapply(c(a = 0.2, b = 0.1, c = 0.45, d = 0.25), function(rate) {
  (truth + rbinom(length(truth), 1, rate) * sample(1:2, length(truth), replace = TRUE)) %% 3
})

pvalue_sets <- list(spread = round(runif(12)^3, 5), tied = c(0.02, 1, 0.004, 0.02, 0, 0.3, 0.021, 0.3), single = 0.03)


# Helpers ------------------------------------------------------------------------------------------------------------

# Adds what the procedures share: the long frame, the linear model, and the pairs in the order of combn().
prepare <- function(d) {
  d$labels <- names(d$groups)
  d$k <- length(d$groups)
  d$n <- lengths(d$groups)
  d$means <- sapply(d$groups, mean)
  d$frame <- data.frame(
    y = unlist(d$groups, use.names = FALSE), g = factor(rep(d$labels, d$n)), block = factor(sequence(d$n))
  )
  d$fit <- if (d$blocked) aov(y ~ block + g, d$frame) else aov(y ~ g, d$frame)
  d$df <- df.residual(d$fit)
  d$mse <- deviance(d$fit) / d$df
  d$se <- sqrt(d$mse * outer(1 / d$n, 1 / d$n, "+"))
  d$pairs <- t(combn(d$labels, 2))
  d
}

# PMCMRplus and pairwise.t.test() fill a lower triangle, column by column in the order of combn().
triangle <- function(matrix) matrix[lower.tri(matrix, diag = TRUE)]

# I() keeps a vector of one element an array in JSON.
vectors <- function(...) lapply(list(...), function(values) I(as.vector(values)))

pairwise_case <- function(method, source, pairs, alpha, pvalue, ..., options = NULL) {
  c(
    list(method = method, options = options, source = source),
    vectors(pairs = paste(pairs[, 1], pairs[, 2], sep = "-"), pvalue = pvalue, reject = pvalue <= alpha, ...)
  )
}

test_case <- function(source, statistic, df, pvalue) {
  list(source = source, statistic = unname(statistic), df = I(unname(df)), pvalue = pvalue)
}
from_htest <- function(source, test) test_case(source, test$statistic, test$parameter, test$p.value)

integral <- function(f, low, high) integrate(f, low, high, rel.tol = 1e-11, abs.tol = 1e-13)$value

# The mean of probability(s), where s is an estimated standard deviation over the true one.
studentize <- function(probability, df) {
  integral(function(s) sapply(s, probability) * 2 * s * df * dchisq(df * s^2, df), 0, Inf)
}


# Omnibus tests ------------------------------------------------------------------------------------------------------

f_test <- function(d, term = "g") {
  table <- anova(d$fit)
  test_case("stats::aov", table[term, "F value"], c(table[term, "Df"], d$df), table[term, "Pr(>F)"])
}

omnibus_tests <- function(d) {
  if (d$blocked) {
    return(list(
      anova = f_test(d),
      blocks = f_test(d, "block"),
      friedman = from_htest("stats::friedman.test", friedman.test(y ~ g | block, d$frame))
    ))
  }
  levene <- car::leveneTest(y ~ g, d$frame, center = median)
  distances <- sapply(d$groups, function(values) nortest::lillie.test(values)$statistic)
  list(
    anova = f_test(d),
    welch = from_htest("stats::oneway.test", oneway.test(y ~ g, d$frame)),
    kruskal = from_htest("stats::kruskal.test", kruskal.test(y ~ g, d$frame)),
    brown_forsythe = test_case("car::leveneTest", levene[1, "F value"], levene$Df, levene[1, "Pr(>F)"]),
    lilliefors = list(source = "nortest::lillie.test", statistic = unname(distances))
  )
}


# Procedures on the pooled variance ----------------------------------------------------------------------------------

emmeans_table <- function(d, weights, method) {
  contrasts <- emmeans::contrast(emmeans::emmeans(d$fit, "g"), weights)
  adjust <- if (method == "t") "none" else method
  # Scheffe's method covers all contrasts, not only the span of those that are asked for.
  summary(contrasts, infer = TRUE, level = 1 - d$alpha, adjust = adjust, scheffe.rank = d$k - 1)
}

single_step_case <- function(d, method) {
  table <- emmeans_table(d, "pairwise", method)
  pairwise_case(
    method, "emmeans::contrast", d$pairs, d$alpha, table$p.value, ci_low = table$lower.CL, ci_high = table$upper.CL
  )
}

holm_case <- function(d) {
  table <- summary(pairs(emmeans::emmeans(d$fit, "g")), adjust = "holm")
  pairwise_case(
    "holm", "emmeans::contrast", d$pairs, d$alpha, table$p.value, difference = table$estimate, statistic = table$t.ratio
  )
}

# The packages' "LSD" is the plain t test, without Fisher's protection by the F test.
lsd_case <- function(d) {
  table <- emmeans_table(d, "pairwise", "t")
  f_pvalue <- f_test(d)$pvalue
  widening <- if (f_pvalue <= d$alpha) 0 else Inf
  pairwise_case(
    "lsd", "definition, from emmeans::contrast and stats::aov", d$pairs, d$alpha, pmax(table$p.value, f_pvalue),
    ci_low = table$lower.CL - widening, ci_high = table$upper.CL + widening
  )
}

tukey_case <- function(d) {
  table <- TukeyHSD(d$fit, "g", conf.level = 1 - d$alpha)$g # the second group less the first
  pairwise_case(
    "tukey", "stats::TukeyHSD", d$pairs, d$alpha, table[, "p adj"], ci_low = -table[, "upr"], ci_high = -table[, "lwr"]
  )
}

contrast_case <- function(d, method) {
  rest <- d$k - 1
  weights <- list(c(-1, rep(1 / rest, rest)), seq_len(d$k) - (d$k + 1) / 2)
  names(weights) <- c("the rest against the first", "trend")
  table <- emmeans_table(d, weights, method)
  c(
    list(method = method, source = "emmeans::contrast", weights = weights),
    vectors(
      estimate = table$estimate, statistic = table$t.ratio, pvalue = table$p.value, reject = table$p.value <= d$alpha,
      ci_low = table$lower.CL, ci_high = table$upper.CL
    )
  )
}


# Range tests. No package has the stopping rule, so they come from the definition. -----------------------------------

# Each pair's own p-value, before the stopping rule, from a package that has this variant; or NULL.
packaged_range_test <- function(d, method, standard_error) {
  if (anyDuplicated(d$means)) return(NULL) # the packages break such ties each in its own way
  equal_sizes <- length(unique(d$n)) == 1
  if (method != "regwq" && (standard_error == "kramer" || equal_sizes)) {
    name <- c(snk = "newmankeuls", duncan = "duncan")[[method]]
    pvalue <- DescTools::PostHocTest(d$fit, "g", method = name)$g[, "pval"]
    return(list(source = "DescTools::PostHocTest", pvalue = pvalue, tolerance = 1e-10))
  }
  if (standard_error == "kramer" && !equal_sizes) return(NULL)
  if (method == "regwq" && d$k < 4) return(NULL) # REGW.test() fails there

  # REGW.test() takes a span from the order of the labels, so the groups are named after the order of their means.
  renamed <- setNames(letters[rank(d$means)], d$labels)
  name <- c(snk = "SNK.test", duncan = "duncan.test", regwq = "REGW.test")[[method]]
  test <- getExportedValue("agricolae", name)
  y <- d$frame$y
  g <- unname(renamed[as.character(d$frame$g)])
  table <- test(y, g, d$df, d$mse, group = FALSE)$comparison
  rows <- apply(d$pairs, 1, function(pair) paste(sort(renamed[pair]), collapse = " - "))
  list(source = paste0("agricolae::", name), pvalue = table[rows, "pvalue"], tolerance = 5e-5) # it rounds to 4 decimals
}

range_case <- function(d, method, standard_error) {
  low <- pmin(d$means[d$pairs[, 1]], d$means[d$pairs[, 2]])
  high <- pmax(d$means[d$pairs[, 1]], d$means[d$pairs[, 2]])
  span <- mapply(function(from, to) sum(from <= d$means & d$means <= to), low, high)
  se <- if (standard_error == "kramer") d$se[d$pairs] / sqrt(2) else sqrt(d$mse * mean(1 / d$n))
  exponent <- switch(method, snk = 1, duncan = 1 / (span - 1), regwq = ifelse(span >= d$k - 1, 1, d$k / span))
  own <- 1 - ptukey((high - low) / se, span, d$df)^exponent

  source <- "definition, with stats::ptukey"
  packaged <- packaged_range_test(d, method, standard_error)
  if (!is.null(packaged)) {
    stopifnot(length(packaged$pvalue) == length(own), abs(own - packaged$pvalue) <= packaged$tolerance)
    source <- paste0(source, "; before the stopping rule, equal to ", packaged$source)
  }

  # The stopping rule: a pair differs only if every range around it does.
  pvalue <- mapply(function(from, to) max(own[low <= from & to <= high]), low, high)
  pairwise_case(
    method, source, d$pairs, d$alpha, pvalue,
    stopped = own <= d$alpha & pvalue > d$alpha, options = list(standard_error = standard_error)
  )
}


# Dunnett and Hsu. The packages integrate with random numbers, to about 1e-3; these integrals use none. --------------

# P(all T <= t), or P(all |T| <= t), for the t statistics of the other groups against the control.
max_t_cdf <- function(d, control, t, two_sided) {
  others <- d$n[d$labels != control]
  loading <- sqrt(others / (others + d$n[[control]]))
  m <- length(others)
  if (m == 1) return(pt(t, d$df) - two_sided * pt(-t, d$df))

  if (m <= 3) {
    correlation <- outer(loading, loading)
    diag(correlation) <- 1
    below <- function(corner) {
      mvtnorm::pmvt(upper = corner, corr = correlation, df = d$df, algorithm = mvtnorm::TVPACK(1e-14))[[1]]
    }
    if (!two_sided) return(below(rep(t, m)))
    # TVPACK takes no lower limits, so the box is a signed sum over its corners.
    signs <- expand.grid(rep(list(c(-1, 1)), m))
    return(sum(apply(signs, 1, function(sign) prod(sign) * below(unname(sign) * t))))
  }

  # TVPACK ends at three dimensions. Given the control's mean z and the scale s, the statistics are independent.
  studentize(function(s) {
    integral(function(z) {
      below <- function(limit, l) pnorm((limit + l * z) / sqrt(1 - l^2))
      dnorm(z) * Reduce(`*`, lapply(loading, function(l) below(t * s, l) - two_sided * below(-t * s, l)))
    }, -9, 9)
  }, d$df)
}

max_t_critical <- function(d, control, two_sided) {
  uniroot(function(t) max_t_cdf(d, control, t, two_sided) - (1 - d$alpha), c(1, 6), tol = 1e-12)$root
}

max_t_source <- function(d) if (d$k == 2) "stats::pt" else if (d$k <= 4) "mvtnorm::TVPACK" else "stats::integrate"

dunnett_case <- function(d, control, alternative) {
  weights <- multcomp::contrMat(d$n, "Dunnett", base = match(control, d$labels))
  hypotheses <- multcomp::glht(d$fit, multcomp::mcp(g = weights), alternative = chartr("-", ".", alternative))
  difference <- coef(hypotheses)
  se <- sqrt(diag(vcov(hypotheses)))
  statistic <- difference / se

  two_sided <- alternative == "two-sided"
  evidence <- switch(alternative, "two-sided" = abs(statistic), greater = statistic, less = -statistic)
  pvalue <- 1 - sapply(evidence, function(t) max_t_cdf(d, control, t, two_sided))
  randomised <- summary(hypotheses, test = multcomp::adjusted(abseps = 1e-5, maxpts = 1e6))$test$pvalues
  stopifnot(length(randomised) == length(pvalue), abs(pvalue - randomised) < 1e-4)

  margin <- max_t_critical(d, control, two_sided) * se
  pairwise_case(
    "dunnett", paste("multcomp::glht, with", max_t_source(d)), cbind(setdiff(d$labels, control), control), d$alpha,
    pvalue,
    ci_low = difference - margin - if (alternative == "less") Inf else 0,
    ci_high = difference + margin + if (alternative == "greater") Inf else 0,
    options = list(control = control, alternative = alternative)
  )
}

# No package has Hsu's constrained intervals: Hsu (1996), Multiple Comparisons: Theory and Methods, chapter 4.
mcb_case <- function(d, best) {
  means <- if (best == "largest") d$means else -d$means
  lead <- outer(means, means, "-")
  margin <- sapply(d$labels, function(i) max_t_critical(d, i, two_sided = FALSE)) * d$se # row i has i as the control
  others <- function(i) setdiff(d$labels, i)

  high <- sapply(d$labels, function(i) max(0, min(lead[i, others(i)] + margin[i, others(i)])))
  candidates <- d$labels[high > 0]
  low <- sapply(d$labels, function(i) {
    rivals <- setdiff(candidates, i)
    min(0, lead[i, rivals] - margin[rivals, i])
  })

  # The smallest level at which a group is ruled out as the best.
  winner <- names(which.max(means))
  pvalue <- sapply(others(winner), function(i) {
    1 - max_t_cdf(d, i, max(lead[others(i), i] / d$se[others(i), i]), two_sided = FALSE)
  })
  pairwise_case(
    "mcb", paste("definition, with", max_t_source(d)), cbind(others(winner), winner), d$alpha, pvalue,
    distance_low = if (best == "largest") low else -high, distance_high = if (best == "largest") high else -low,
    options = list(best = best)
  )
}


# Separate variances, and ranks --------------------------------------------------------------------------------------

games_howell_case <- function(d) {
  # rstatix rounds its p-values, and PMCMRplus has no intervals.
  pvalue <- triangle(PMCMRplus::gamesHowellTest(y ~ g, d$frame)$p.value)
  table <- rstatix::games_howell_test(d$frame, y ~ g, conf.level = 1 - d$alpha) # the second group less the first
  stopifnot(table$group1 == d$pairs[, 1], table$group2 == d$pairs[, 2])
  pairwise_case(
    "games-howell", "PMCMRplus::gamesHowellTest; intervals from rstatix::games_howell_test", d$pairs, d$alpha, pvalue,
    ci_low = -table$conf.high, ci_high = -table$conf.low
  )
}

rank_cases <- function(d) {
  from_pmcmr <- function(method, name, ...) {
    test <- getExportedValue("PMCMRplus", name)
    # Its warnings only say that there are ties.
    pairwise_case(method, paste0("PMCMRplus::", name), d$pairs, d$alpha, triangle(suppressWarnings(test(...))$p.value))
  }
  if (!d$blocked) {
    return(list(
      from_pmcmr("dunn", "kwAllPairsDunnTest", d$frame$y, d$frame$g, p.adjust.method = "holm"),
      from_pmcmr("nemenyi", "kwAllPairsNemenyiTest", d$frame$y, d$frame$g)
    ))
  }

  table <- do.call(cbind, d$groups)
  rownames(table) <- seq_len(nrow(table))
  if (any(apply(table, 1, anyDuplicated))) {
    # PMCMRplus has no tie correction in blocks. This is the variance under permutations within each block.
    ranks <- t(apply(table, 1, rank))
    sums <- colSums(ranks)
    z <- (sums[d$pairs[, 1]] - sums[d$pairs[, 2]]) / sqrt(2 * sum(apply(ranks, 1, var)))
    pvalue <- p.adjust(2 * pnorm(-abs(z)), "holm")
    dunn <- pairwise_case("dunn", "definition, with stats::pnorm", d$pairs, d$alpha, pvalue)
  } else {
    dunn <- from_pmcmr("dunn", "frdAllPairsSiegelTest", table, p.adjust.method = "holm")
  }
  list(dunn, from_pmcmr("nemenyi", "frdAllPairsNemenyiTest", table))
}

design_results <- function(design) {
  d <- prepare(design)
  planned <- c("t", "bonferroni", "sidak", "scheffe")
  range_cases <- function(standard_error) {
    lapply(c("snk", "duncan", "regwq"), function(method) range_case(d, method, standard_error))
  }
  comparisons <- c(
    lapply(planned, function(method) single_step_case(d, method)),
    list(lsd_case(d), holm_case(d), tukey_case(d)),
    range_cases("kramer"),
    if (length(unique(d$n)) > 1) range_cases("harmonic"),
    list(dunnett_case(d, "a", "two-sided"), dunnett_case(d, "b", "two-sided")),
    list(dunnett_case(d, "a", "greater"), dunnett_case(d, "b", "less")),
    list(mcb_case(d, "largest"), mcb_case(d, "smallest")),
    if (!d$blocked) list(games_howell_case(d)),
    rank_cases(d)
  )
  contrasts <- if (d$k > 2) lapply(planned, function(method) contrast_case(d, method)) else list()
  c(design, list(tests = omnibus_tests(d), comparisons = comparisons, contrasts = contrasts))
}


# Resampled scores. These tests come from their papers' definitions. -------------------------------------------------

# Applies test(differences), which gives a statistic and a p-value, to all pairs, with Holm's adjustment.
paired_case <- function(method, source, scores, test) {
  pairs <- t(combn(names(scores), 2))
  results <- apply(pairs, 1, function(pair) test(scores[[pair[1]]] - scores[[pair[2]]]))
  pairwise_case(method, source, pairs, 0.05, p.adjust(results[2, ], "holm"), statistic = results[1, ])
}

corrected_t_results <- function(scores, n_train, n_test) {
  case <- paired_case("corrected-t", "definition: Nadeau and Bengio (2003)", scores, function(differences) {
    splits <- length(differences)
    t <- mean(differences) / sqrt((1 / splits + n_test / n_train) * var(differences))
    c(t, 2 * pt(-abs(t), splits - 1))
  })
  c(list(scores = scores, n_train = n_train, n_test = n_test), case)
}

five_by_two_results <- function(scores) {
  variances <- function(differences) apply(matrix(differences, nrow = 2), 2, var) # a column for each repeat
  dietterich <- paired_case("t", "definition: Dietterich (1998)", scores, function(differences) {
    t <- differences[1] / sqrt(mean(variances(differences)))
    c(t, 2 * pt(-abs(t), 5))
  })
  alpaydin <- paired_case("f", "definition: Alpaydin (1999)", scores, function(differences) {
    f <- sum(differences^2) / (2 * sum(variances(differences)))
    c(f, pf(f, 10, 5, lower.tail = FALSE))
  })
  list(scores = scores, cases = list(dietterich, alpaydin))
}


# One test set -------------------------------------------------------------------------------------------------------

classifier_results <- function(truth, predictions) {
  wrong <- sapply(predictions, function(predicted) predicted != truth)
  pairs <- t(combn(names(predictions), 2))

  mcnemar_pvalue <- function(pair, exact, alternative) {
    a <- wrong[, pair[1]]
    b <- wrong[, pair[2]]
    only <- c(sum(a & !b), sum(b & !a))
    if (exact) return(binom.test(only, alternative = chartr("-", ".", alternative))$p.value)
    if (alternative == "two-sided") return(mcnemar.test(a, b, correct = FALSE)$p.value)
    prop.test(only[1], sum(only), alternative = alternative, correct = FALSE)$p.value # mcnemar.test() has no sides
  }
  mcnemar_case <- function(exact, alternative, adjust) {
    source <- if (exact) "binom.test" else if (alternative == "two-sided") "mcnemar.test" else "prop.test"
    pvalue <- p.adjust(apply(pairs, 1, mcnemar_pvalue, exact, alternative), adjust)
    options <- if (adjust == "none") list(alternative = alternative) else list(adjust = tolower(adjust))
    pairwise_case("mcnemar", paste0("stats::", source), pairs, 0.05, pvalue, options = c(exact = exact, options))
  }

  sides <- c("two-sided", "less", "greater")
  list(
    truth = truth,
    predictions = predictions,
    mcnemar = unname(Map(mcnemar_case, rep(c(TRUE, FALSE), each = 3), sides, "none")),
    pairwise = list(mcnemar_case(TRUE, "two-sided", "holm"), mcnemar_case(FALSE, "two-sided", "BH")),
    cochran = from_htest("DescTools::CochranQTest", DescTools::CochranQTest(wrong + 0))
  )
}

error_rate_case <- function(errors, n, alpha) {
  test <- binom.test(errors, n, conf.level = 1 - alpha)
  list(
    source = "stats::binom.test", errors = errors, n = n, alpha = alpha,
    rate = unname(test$estimate), ci_low = test$conf.int[1], ci_high = test$conf.int[2]
  )
}


# Adjusted p-values, and the studentized range -----------------------------------------------------------------------

adjust_case <- function(method) {
  adjust <- function(p) if (method == "sidak") -expm1(length(p) * log1p(-p)) else p.adjust(p, method)
  source <- if (method == "sidak") "definition" else "stats::p.adjust"
  list(method = tolower(method), source = source, adjusted = lapply(pvalue_sets, function(p) I(adjust(p))))
}

integrated_ptukey <- function(q, k, df) {
  studentize(function(s) integral(function(z) k * dnorm(z) * (pnorm(z + q * s) - pnorm(z))^(k - 1), -9, 9), df)
}

studentized_range_results <- function() {
  # ptukey() reaches its 1e-8 only for df >= 10 and k <= 10. Elsewhere the integral is the reference, and
  # ptukey() is kept beside it to show R's own error.
  usual <- expand.grid(q = c(0.5, 2, 3.5, 6), k = c(2, 3, 5, 10), df = c(10, 30, 120, Inf))
  hard <- expand.grid(q = c(2, 4, 8), k = c(2, 5, 20), df = c(2, 4, 5.5))
  levels <- expand.grid(p = c(0.9, 0.95, 0.99), k = c(2, 3, 5, 10), df = c(10, 30, Inf))
  list(
    ptukey = c(source = "stats::ptukey", usual, list(cdf = ptukey(usual$q, usual$k, usual$df))),
    integral = c(
      source = "definition, with stats::integrate", hard,
      list(cdf = mapply(integrated_ptukey, hard$q, hard$k, hard$df), ptukey = ptukey(hard$q, hard$k, hard$df))
    ),
    qtukey = c(source = "stats::qtukey", levels, list(q = qtukey(levels$p, levels$k, levels$df)))
  )
}


# Output -------------------------------------------------------------------------------------------------------------

# A line for each case keeps the file small and its changes readable. 17 digits give back every double exactly.
json <- function(x, indent = "") {
  if (!is.list(x) || length(x) == 0 || "source" %in% names(x)) {
    if (is.list(x)) x <- Filter(Negate(is.null), x)
    return(as.character(jsonlite::toJSON(x, auto_unbox = TRUE, digits = I(17), na = "string")))
  }
  inner <- paste0(indent, " ")
  keys <- if (is.null(names(x))) "" else sprintf('"%s": ', names(x))
  brackets <- if (is.null(names(x))) c("[", "]") else c("{", "}")
  lines <- paste0(inner, keys, sapply(x, json, inner), collapse = ",\n")
  paste0(brackets[1], "\n", lines, "\n", indent, brackets[2])
}

reference <- list(
  versions = c(R = format(getRversion()), sapply(packages, function(p) format(packageVersion(p)), simplify = FALSE)),
  designs = lapply(designs, design_results),
  corrected_t = corrected_t_results(fold_scores, n_train = 80, n_test = 20),
  five_by_two = five_by_two_results(five_by_two_scores),
  classifiers = classifier_results(truth, predictions),
  error_rate = Map(error_rate_case, c(0, 1, 12, 50, 731), c(40, 7, 200, 50, 10000), c(0.05, 0.1, 0.05, 0.05, 0.01)),
  adjust = list(
    pvalues = lapply(pvalue_sets, I),
    cases = lapply(c("bonferroni", "sidak", "holm", "hochberg", "BH", "BY"), adjust_case)
  ),
  studentized_range = studentized_range_results()
)

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
writeLines(json(reference), file.path(dirname(script), "reference.json"))
