from rollscope._base import atomic, layout
from rollscope._emit.iteration import emit_iteration
from rollscope._join.join import join, join_unplaced


def join_iterations(its, placement, resources):
    for k, v in its.items():
        atomic.write_json(layout.ITERATION_WORK.format(key=k) + "/stamp.json", v)
        join_unplaced(placement, resources) if k == "unplaced" else join(k, placement, {}, resources)


def emit_iterations(keys, resources):
    for k in keys:
        if k != "unplaced":
            emit_iteration(k, resources)


def joined_files(k):
    return [layout.REQUESTS.format(key=k)]


def emitted_files(k):
    return [layout.CSV_PART.format(key=k)]
