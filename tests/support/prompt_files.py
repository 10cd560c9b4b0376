"""Write data sets, and compare what runs made of them."""

import hashlib
import json
import re


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def write_prompts(path, prompts):
    return write_rows(path, [{"prompt": prompt} for prompt in prompts])


def trainer_hash(text):
    return hashlib.sha256(text.encode("utf-8")).hexdigest()[:32]


def outputs(out_dir):
    """The content of each file that users see, without the time at which a report was made."""
    files = {str(path.relative_to(out_dir)): path for path in out_dir.rglob("*") if path.is_file()}
    return {
        name: re.sub(rb"Generated: [-\d: ]+", b"", path.read_bytes())
        for name, path in files.items()
        if not name.startswith(".")
    }


def mtimes(folder, pattern="*"):
    return {path: path.stat().st_mtime_ns for path in folder.rglob(pattern) if path.is_file()}
