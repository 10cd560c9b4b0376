"""Where the Snakefile and its SQL, schemas and profiles are."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]

# A wheel carries the pipeline inside the package; a checkout has it at the top.
ROOT = PACKAGE / "_pipeline" if (PACKAGE / "_pipeline").is_dir() else PACKAGE.parents[1]

SNAKEFILE = ROOT / "Snakefile"
DEFAULT_SETTINGS = ROOT / "config.yaml"
PROFILES = ROOT / "profiles"
SCHEMAS = ROOT / "workflow" / "schemas"
SQL = ROOT / "workflow" / "sql"
LOCALES = PACKAGE / "_locales"
