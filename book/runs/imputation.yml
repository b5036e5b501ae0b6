- page: imputation
  parameters:
    cohort: emerson-public
    split_column: set
    comparator: node_positive
    masked: 0.2
    rescale_validation: true
  quick: {allocations: 40, model_imputations: 20, sweeps: 120, repeats: 5}
# On the next two pages every marker fits in one block, so more allocations would repeat one search.
- page: imputation-rotterdam
  title: Markers against nodes, from Rotterdam to GBSG
  results_only: true
  parameters:
    cohort: rotterdam
    validation_cohort: gbsg
    markers: [log_er, log_pr]
    clinical: [age, size, grade]
    comparator: nodes
    masked: 0.2
    allocations: 20
    sweeps: 200
    repeats: 5
  quick: &quick {allocations: 2, model_imputations: 5, sweeps: 20}
- page: imputation-metabric
  title: Choosing two of four markers in METABRIC
  results_only: true
  parameters: {cohort: metabric, masked: 0.2, size: 2, allocations: 20, sweeps: 200, repeats: 5}
  quick: *quick
