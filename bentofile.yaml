service: deploy.bento:Ranvier
include: [/deploy/bento.py, /service/, /exported_models/, /README.md, /LICENSE]
exclude: [__pycache__/, ".venv*/", loadtest/]
