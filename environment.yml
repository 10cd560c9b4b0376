# In the checkout: micromamba create -f environment.yml, or conda env create -f environment.yml
name: rollscope
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pip
  # Snakemake is not on conda-forge, and pyproject.toml has the one list of dependencies.
  - pip:
      - --editable .[slurm]
