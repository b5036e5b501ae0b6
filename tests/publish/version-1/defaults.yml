# Every chapter's parameters in the first release, as its params.yml held them.
compare: {cohort: parisi-public, time: null, event: null, markers: null, clinical: null, strata: null,
  id: null, event_value: null, marker_file: null, time_unit: null, censor_at: null, predict_at: null,
  strategies: null, repeats: 5, folds: 5, by_study: false, adjust: auto, bootstraps: 500, seed: 0,
  n_jobs: -1, scheduler: null}
gene-signature:
  cohort: chacolla-public
  time: null
  event: null
  markers: null
  clinical: null
  strata: null
  id: null
  event_value: null
  marker_file: null
  time_unit: null
  censor_at: null
  predict_at: null
  adjust: standardise
  size: 10
  models: 1000
  particles: 20
  epochs: 200
  fitness: likelihood
  sweep_models: 20
  sizes: [2, 5, 10, 15, 20]
  prefilters: [25, 50, 100, 200, 500, 1000, 2000, 5000]
  core_size: 4
  subgroups: {}
  splits: 10
  left_out: 10
  split_models: 10
  random_sets: 1000
  published_genes: []
  published_cohort: null
  permutations: 20
  saved_model: sign-average
  seed: 0
  n_jobs: 1
  scheduler: null
imputation-simulation:
  datasets: 50
  patients: 236
  missing: 0.2
  effects: [4, 2, 1, 0.5]
  realistic_effects: [0.5, 0.35, 0.25, 0.15]
  allocations: 20
  sweeps: 200
  coverage_effects: [0.5, 2]
  replicates: 100
  seed: 0
  n_jobs: 1
  scheduler: null
imputation: {cohort: emerson-public, time: null, event: null, markers: null, clinical: null, strata: null,
  id: null, event_value: null, marker_file: null, time_unit: null, censor_at: null, predict_at: null,
  comparator: null, validation_cohort: null, validation_marker_file: null, split_column: null, training_value: null,
  validation_share: 0.5, log: false, rescale_validation: false, masked: 0.0, allocations: 1000, block_size: 9,
  imputations: 10, shortlist: 15, size: 4, model_imputations: 100, chains: 4, sweeps: 500, repeats: 20,
  seed: 0, n_jobs: 1, scheduler: null}
microarray: {cohort: chacolla-public, time: null, event: null, markers: null, clinical: null, strata: null,
  id: null, event_value: null, marker_file: null, time_unit: null, censor_at: null, predict_at: null,
  cel_folder: null, cdf: null, method: standardise, seed: 0, n_jobs: 1, scheduler: null}
nested-cv:
  cohort: parisi-public
  time: null
  event: null
  markers: null
  clinical: null
  strata: null
  id: null
  event_value: null
  marker_file: null
  time_unit: null
  censor_at: null
  predict_at: null
  variable_sets: null
  split_by: null
  split_at: 4.4
  subgroups: {}
  repeats: 100
  folds: 10
  inner_folds: 10
  ties: half
  null_datasets: 30
  seed: 0
  n_jobs: 1
  scheduler: null
primer-checking: {cohort: rotterdam, time: null, event: null, markers: null, clinical: null, strata: null,
  id: null, event_value: null, marker_file: null, time_unit: null, censor_at: null, predict_at: null,
  cause: null, cause_value: null, late_ratio: 1.0, replicates: 200, seed: 0, n_jobs: 1, scheduler: null}
primer-cox: {cohort: gbsg, time: null, event: null, markers: null, clinical: null, strata: null, id: null,
  event_value: null, marker_file: null, time_unit: null, censor_at: null, predict_at: null, hazard_ratio: 2.0,
  replicates: 200, seed: 0, n_jobs: 1, scheduler: null}
primer-fooling-yourself: {cohort: gse7390, time: null, event: null, markers: null, clinical: null,
  strata: null, id: null, event_value: null, marker_file: null, time_unit: null, censor_at: null,
  predict_at: null, noise_markers: 1000, panel_size: 10, repeats: 20, permutations: 500, replicates: 60,
  seed: 0, n_jobs: 1, scheduler: null}
primer-judging: {cohort: rotterdam, time: null, event: null, markers: null, clinical: null, strata: null,
  id: null, event_value: null, marker_file: null, time_unit: null, censor_at: null, predict_at: null,
  threshold: 0.3, replicates: 200, seed: 0, n_jobs: 1, scheduler: null}
primer-kaplan-meier: {cohort: gbsg, time: null, event: null, markers: null, clinical: null, strata: null,
  id: null, event_value: null, marker_file: null, time_unit: null, censor_at: null, predict_at: null,
  group: null, dropout_ratio: 6.0, replicates: 400, seed: 0, n_jobs: 1, scheduler: null}
primer-missing-data: {cohort: gbsg, time: null, event: null, markers: null, clinical: null, strata: null,
  id: null, event_value: null, marker_file: null, time_unit: null, censor_at: null, predict_at: null,
  missing_share: 0.4, imputations: 20, replicates: 40, seed: 0, n_jobs: 1, scheduler: null}
primer-time-to-event: {cohort: gbsg, time: null, event: null, markers: null, clinical: null, strata: null,
  id: null, event_value: null, marker_file: null, time_unit: null, censor_at: null, predict_at: null,
  shape: 1.5, replicates: 200, seed: 0, n_jobs: 1, scheduler: null}
qpcr: {ct_file: null, model: null, reference: GAPDH, columns: null, rename: null, clinical_file: null,
  cycles: 40, tolerance: 0.5, control_gap: 5, use_efficiency: false, samples: 10, bootstraps: 500,
  seed: 0}
validate:
  model: null
  cohort: gbsg
  time: null
  event: null
  markers: null
  clinical: null
  strata: null
  id: null
  event_value: null
  marker_file: null
  time_unit: null
  model_time_unit: null
  censor_at: null
  predict_at: null
  calibrate: false
  complete_cases: false
  thresholds: [0.2, 0.3, 0.4, 0.5, 0.6]
  seed: 0
  n_jobs: 1
  scheduler: null
