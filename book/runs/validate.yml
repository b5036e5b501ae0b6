- page: validate
  parameters: {cohort: gbsg, against: npi, thresholds: [0.2, 0.3, 0.4, 0.5, 0.6]}
