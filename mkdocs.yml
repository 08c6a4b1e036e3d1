# `make docs` gathers the README, docs/ and figures/ in build/manual, so that their links hold as they do on GitHub.
site_name: interp
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  nav:
    omitted_files: ignore
nav:
  - README.md
  - docs/tutorial.md
  - Guides:
      - docs/guides/probe.md
      - docs/guides/account.md
      - docs/guides/steer.md
      - docs/guides/cite.md
      - docs/guides/detect.md
      - docs/guides/extend.md
      - docs/guides/gpu.md
  - In depth:
      - docs/data.md
      - docs/layouts.md
      - docs/logs.md
      - docs/conditions.md
      - docs/methods.md
      - docs/answers.md
      - docs/scores.md
      - docs/accounts.md
      - docs/inside.md
      - docs/sites.md
      - docs/causes.md
      - docs/steering.md
      - docs/citations.md
      - docs/detection.md
      - docs/evidence.md
      - docs/training.md
      - docs/studies.md
      - docs/page.md
      - docs/extending.md
      - docs/models.md
      - docs/run-format.md
      - docs/architecture.md
      - docs/development.md
  - Measured:
      - docs/results.md
      - docs/speed.md
      - docs/other-tools.md
  - Reference:
      - docs/glossary.md
      - docs/commands.md
      - docs/reference/commands.md
      - docs/python.md
      - docs/reference/python.md
      - docs/reference/options.md
      - CHANGELOG.md
