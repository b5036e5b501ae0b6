- page: gene-signature
  parameters:
    cohort: chacolla-public
    subgroups: {ER positive: [er == 1], ER negative: [er == 0]}
    # The thesis's ten. Reading its "CFTR/MRP" as ABCC5 is an assumption.
    published_genes: [RACGAP1, RRM2, PPFIA1, C12orf35, SF3B3, AP2B1, GPR56, VPS41, ABCC5, CCNA2]
    published_cohort: gse1992
  quick:
    {models: 30, epochs: 50, sweep_models: 4, splits: 1, left_out: 1, split_models: 3,
     random_sets: 100, permutations: 10}
- page: gene-signature-lymphoma
  title: A gene signature in lymphoma
  results_only: true
  parameters:
    cohort: lymphoma
    test_rows: [set == validation]
  quick:
    {models: 10, epochs: 50, sweep_models: 2, splits: 1, left_out: 1, split_models: 2,
     sizes: [2, 10], prefilters: [50, 500], random_sets: 100, permutations: 0}
- page: gene-signature-twin
  title: A gene signature on the simulated twin
  results_only: true
  parameters:
    cohort: chacolla-twin
    subgroups:
      Untreated before surgery: [treated_before_surgery == 0]
      Treated before surgery: [treated_before_surgery == 1]
    sweep_models: 10
    splits: 2
    left_out: 3
  quick:
    {models: 10, epochs: 50, sweep_models: 2, splits: 1, left_out: 0, split_models: 2,
     sizes: [2, 10], prefilters: [50, 500], random_sets: 100, permutations: 0}
