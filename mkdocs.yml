site_name: gavelsim
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_"]
            members_order: alphabetical
            separate_signature: true
            merge_init_into_class: true
            show_root_toc_entry: false
            show_source: false
            docstring_options:
              warn_missing_types: false

nav:
  - Home: index.md
  - Tutorial:
      - tutorial/first-auction.md
      - tutorial/own-mechanism.md
      - tutorial/agents-that-talk.md
      - tutorial/marketplace.md
  - Build a model:
      - guides/agents.md
      - guides/processes.md
      - guides/compiling.md
      - guides/cache.md
      - guides/networks.md
      - guides/auction-formats.md
      - guides/adaptive-bidders.md
      - guides/bank-accounts.md
      - guides/learning-preferences.md
      - guides/strategic-buyers.md
      - guides/markov-markets.md
      - guides/large-markets.md
  - Packages and trade:
      - guides/packages.md
      - guides/two-sides.md
      - guides/double-auction.md
      - guides/permits.md
  - Advertising:
      - guides/ad-markets.md
      - guides/ad-auctions.md
      - guides/autobidders.md
      - guides/ad-answers.md
      - guides/experiments.md
      - guides/reinforcement-learning.md
  - Use your data:
      - guides/replay.md
      - guides/what-if.md
  - Get answers:
      - guides/logs.md
      - guides/compare.md
      - guides/equilibrium.md
      - guides/audit.md
      - guides/plots.md
      - guides/export.md
      - guides/long-runs.md
      - guides/cluster.md
  - Reference:
      - reference/commands.md
      - Python API:
          - Overview: reference/api.md
          - reference/api-simulator.md
          - reference/api-markets.md
          - reference/api-agents.md
          - reference/api-scenarios.md
      - reference/log-format.md
      - reference/bid-files.md
      - reference/limits.md
  - Background:
      - background/clock.md
      - background/bank-accounts.md
      - background/learning-preferences.md
      - background/strategic-buyers.md
      - background/dynamic-vcg.md
      - background/packages.md
      - background/reproduced.md
      - background/benchmarks.md
  - contributing.md
