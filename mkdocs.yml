site_name: tabrl
strict: true
exclude_docs: "*.py"
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            force_inspection: true  # an algorithm's docstring gathers the options that it inherits
            heading_level: 3
            members: false
            show_bases: false
            show_root_heading: true
            show_source: false
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            extensions: [docs/examples_as_code.py]
markdown_extensions:
  - tables
  - toc
nav:
  - index.md
  - Start:
      - start/student.md
      - start/researcher.md
      - start/simulator.md
      - start/log.md
  - Learn:
      - tour.md
      - tutorial.md
      - sarsa-lambda.md
      - gallery.md
  - Problems:
      - sources.md
      - simulators.md
      - large-simulators.md
      - problems.md
      - features.md
      - afterstates.md
      - solve.md
      - logs.md
      - log-reference.md
  - Decisions:
      - rules-of-thumb.md
      - constraints.md
      - deploying.md
  - Learners:
      - default.md
      - algorithms.md
      - own-rules.md
      - studies.md
  - Results:
      - results/defaults.md
      - results/large.md
      - results/evaluate.md
      - results/speed.md
      - results/logs.md
  - Reference:
      - reference.md
      - limits.md
      - files.md
      - outputs.md
