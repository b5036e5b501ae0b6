- page: nested-cv
  parameters:
    cohort: parisi-public
    censor_at: 180
    predict_at: 60
    assay_pairs: {er: ESR1}
  quick: {repeats: 5, null_datasets: 8}
- page: nested-cv-metabric
  title: Nested cross-validation in METABRIC
  results_only: true
  parameters: {cohort: metabric, censor_at: 180, predict_at: 120, null_datasets: 0}
  quick: {repeats: 2}
- page: nested-cv-rotterdam
  title: Nested cross-validation in Rotterdam's subgroups
  results_only: true
  parameters:
    cohort: rotterdam
    markers: [log_er, log_pr]
    clinical: [node_positive, size, grade, age_over_50]
    censor_at: 15
    predict_at: 10
    split_by: npi
    subgroups:
      Node-negative, receptor-positive: [node_positive == 0, receptor_positive == 1]
    null_datasets: 0
  quick: {repeats: 2}
- page: nested-cv-twin
  title: Nested cross-validation on the simulated twin
  results_only: true
  parameters:
    cohort: parisi-twin
    censor_at: 15
    predict_at: 10
    split_by: npi
    subgroups:
      Node-negative, receptor-positive: [node_positive == 0, er > 0 or pr > 0]
    null_datasets: 0
  quick: {repeats: 2}
