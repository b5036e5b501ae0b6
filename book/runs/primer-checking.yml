- page: primer-checking
  parameters: {cohort: rotterdam, markers: [log_er, log_pr]}
  quick: {replicates: 50}
