# The linters and generators that are not Go modules of ours, from conda-forge.
channels:
  - conda-forge
dependencies:
  - biome=2.4.10
  - buf=1.66.0
  - docker-compose=5.5.1
  - golangci-lint=2.12.2
  - mypy=2.3.0
  - nodejs=26.10.0
  - ruff=0.16.9
  - shellcheck=0.11.0
