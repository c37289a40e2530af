# The tools come from .venv, so that a commit is checked by the versions that `make lint` runs.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff and mypy
        entry: make lint
        language: system
        types: [python]
        pass_filenames: false
