service: ranvier.bento:Ranvier
include: [service/, training/, exported_models/, pyproject.toml, README.md, LICENSE]
exclude: [__pycache__/, ".venv*/", loadtest/]
envs:
  - {name: PYTHONPATH, value: service}
