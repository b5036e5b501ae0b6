# book/chapters/ is written by `survmark book`, from notebooks/ and book/runs/.
format: jb-book
root: book/index
parts:
  - caption: A primer on survival analysis
    chapters:
      - file: book/chapters/primer-time-to-event
      - file: book/chapters/primer-kaplan-meier
      - file: book/chapters/primer-cox
      - file: book/chapters/primer-checking
      - file: book/chapters/primer-competing-risks
      - file: book/chapters/primer-judging
      - file: book/chapters/primer-fooling-yourself
      - file: book/chapters/primer-missing-data
  - caption: Three studies
    chapters:
      - file: book/chapters/nested-cv
        sections:
          - file: book/chapters/nested-cv-metabric
          - file: book/chapters/nested-cv-rotterdam
          - file: book/chapters/nested-cv-twin
      - file: book/chapters/imputation
        sections:
          - file: book/chapters/imputation-rotterdam
          - file: book/chapters/imputation-metabric
      - file: book/chapters/imputation-simulation
      - file: book/chapters/microarray
      - file: book/chapters/gene-signature
        sections:
          - file: book/chapters/gene-signature-lymphoma
          - file: book/chapters/gene-signature-twin
      - file: book/chapters/qpcr
      - file: book/scoreboard
  - caption: Your own model
    chapters:
      - file: book/chapters/marker
      - file: book/chapters/compare
      - file: book/chapters/validate
  - caption: How to
    chapters:
      - file: book/how-to/own-cohort
      - file: book/how-to/published-score
      - file: book/how-to/parameters
      - file: book/how-to/downloads
      - file: book/how-to/public-data
      - file: book/how-to/cluster
      - file: book/how-to/add-a-study
      - file: book/maintaining
  - caption: Teaching
    chapters:
      - file: book/course-plan
      - file: book/set-up
      - file: book/glossary
  - caption: Reference
    chapters:
      - file: book/reference/commands
      - file: book/reference/parameters
      - file: book/reference/api
      - file: book/reference/input-files
      - file: book/reference/assay-files
      - file: book/reference/strategies
      - file: book/reference/model-file
      - file: book/reference/results-file
      - file: book/reference/data
      - file: book/reference/benchmarks
      - file: book/reference/limits
      - file: book/reference/bibliography
