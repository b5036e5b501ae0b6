- page: primer-competing-risks
  parameters: {cohort: rotterdam-relapse, markers: [log_er, log_pr], by: age, predict_at: 10}
