"""Files that someone else keeps in an out_dir, with names close to Rollscope's own."""

from base64 import urlsafe_b64encode

_FOLDERS = ("", "tables/", "tables/prompts/", "tables/prompt_costs/", "tables/requests/", "tables/mine/")
_FOLDERS += ("traces/", "traces/excerpts/", "text_table/", "notes/.hidden/")
_NAMES = ("mine.xlsx", ".download.partial", ".0123abcd.partial", "mine.parquet", "iter_1.parquet.bak")
_NAMES += ("iter_one.parquet", "trajectory_trace_iter_1 copy.json", "report.htm", "summary.json.old", "lock")
_OF_ANOTHER_WORKFLOW = (
    f".snakemake/metadata/{urlsafe_b64encode(b'results/gone.txt').decode()}",
    *(f".snakemake/log/2020-01-{day:02}T000000.000000.snakemake.log" for day in range(1, 26)),
)


def scatter(folder, chance):
    """Returns their contents by name."""
    names = [place + name for place in _FOLDERS for name in _NAMES if chance.random() < 0.3]
    files = {name: chance.randbytes(20) for name in names} | dict.fromkeys(_OF_ANOTHER_WORKFLOW, b"{}")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return files
