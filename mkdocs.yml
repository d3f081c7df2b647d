# `make docs` builds the manual into build/manual. It opens from disk, and loads nothing from the network.
# Only its search needs a server, such as `mkdocs serve`.
site_name: alignbase
site_dir: build/manual
use_directory_urls: false
strict: true

theme:
  name: readthedocs
  highlightjs: false  # it would come from a CDN
  navigation_depth: 3
extra_css: [manual.css]
plugins: [search]
hooks: [scripts/manual.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start here: index.md
  - Tutorials:
      - Pictures against brain regions: tutorial-pictures.md
      - A lab's own trials and images: tutorial-lab.md
      - A story: tutorial-story.md
  - Guide:
      - Which analysis, and which p?: choosing.md
      - Study files: studies.md
      - Data:
          - data.md
          - recordings.md
          - surfaces.md
          - stories.md
          - judgements.md
      - Models:
          - models.md
          - own-models.md
          - sweeps.md
      - Analyses and tests:
          - statistics.md
          - designs.md
          - claims.md
          - images92.md
          - people.md
          - encoding.md
          - fitted-rsa.md
          - decoding.md
      - Results:
          - schema.md
          - cookbook.md
          - python.md
          - figures.md
          - tables.md
          - report.md
          - reproducibility.md
      - The two papers:
          - concepts.md
          - shapes.md
          - explorer.md
      - Large studies:
          - scale.md
          - clusters.md
  - Reference:
      - glossary.md
      - reference-keys.md
      - reference-views.md
      - reference-python.md
      - commands.md
      - architecture.md
