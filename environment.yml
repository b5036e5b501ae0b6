# For conda users. In a clone:
#   conda env create -f environment.yml && conda activate survmark && survmark book
# conda-forge supplies the compiled libraries; pip adds the rest of what pyproject.toml lists.
name: survmark
channels: [conda-forge, nodefaults]
dependencies:
  - python>=3.11,<3.14
  - matplotlib-base>=3.9
  - numba>=0.60
  - numpy>=1.26
  - pandas>=2.2,<3
  - pyarrow>=16
  - scikit-learn>=1.6
  - scipy>=1.13
  - pip
  - pip:
      - -e .[book,cluster]
