"""One run at a time in an out_dir. A lock ends with its process, however that ends."""

import errno
import fcntl
import os
import sys
import uuid

from rollscope._base import layout
from rollscope._base.errors import RollscopeError

_OWNER_VARIABLE = "ROLLSCOPE_OWNER"
_NO_LOCKS_HERE = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # as on Lustre mounted without flock


def hold_as_owner(out_dir: str) -> None:
    """Refuse other runs, and shut out the cluster jobs that a killed one left behind."""
    try:
        fcntl.flock(_open(layout.LOCK), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        raise RollscopeError(
            f"another run is already writing to {out_dir}. Wait for it to end, or choose another out_dir."
        ) from error
    except OSError as error:
        if error.errno not in _NO_LOCKS_HERE:
            raise
        print(f"rollscope: {out_dir} can't be locked. Start no second run on it.", file=sys.stderr)

    owner = os.environ[_OWNER_VARIABLE] = uuid.uuid4().hex
    with os.fdopen(_open(layout.JOBS_LOCK), "r+b", buffering=0) as file:
        file.write(owner.encode())  # in place, so that it works on a full disk
        os.fsync(file)
        try:
            _lock_if_possible(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for the running jobs of an earlier run to end.", file=sys.stderr, flush=True)
            fcntl.flock(file, fcntl.LOCK_EX)


def hold_as_job() -> None:
    """Keep later runs waiting, unless one has already started."""
    descriptor = _open(layout.JOBS_LOCK)
    _lock_if_possible(descriptor, fcntl.LOCK_SH)
    owner = os.read(descriptor, 100).decode()
    if os.environ.get(_OWNER_VARIABLE, owner) != owner:
        raise RollscopeError("a later run on this out_dir has replaced the one that submitted this job.")


def _open(path: str) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o666)


def _lock_if_possible(descriptor: int, operation: int) -> None:
    try:
        fcntl.flock(descriptor, operation)
    except OSError as error:
        if error.errno not in _NO_LOCKS_HERE:
            raise
