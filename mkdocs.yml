site_name: hmmlab
exclude_docs: "*.py"
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_source: false
            show_root_full_path: false
            filters: ["!^_"]
nav:
  - index.md
  - tutorial.md
  - How-to:
      - how-to/genome.md
      - how-to/markets.md
      - how-to/tagging.md
      - how-to/behaviour.md
  - Library:
      - models.md
      - families.md
      - fitting.md
      - live.md
      - show-the-work.md
      - gpu.md
      - cluster.md
      - hmmlearn.md
      - reference.md
  - Commands and files:
      - command-line.md
      - files.md
      - model-file.md
  - Background:
      - formulas.md
      - performance.md
      - comparison.md
      - architecture.md
