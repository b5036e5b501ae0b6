- page: marker
  parameters:
    cohort: gbsg
    markers: [pr, er]
    clinical: [age, size, grade, nodes, hormon]
    transform: {pr: log, er: log}
    levels: {hormon: {"no": [0], "yes": [1]}}
    treatment: hormon
    subgroups: [age, grade, nodes]
    find_cut: true
  quick: {repeats: 1}
