"""The Job that this process's bars belong to: made when first needed, and left at exit."""

import atexit
import json
import os
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, Literal

from rankbar import _core, _errors, _invitation, _notebook, _place, _watch

# Seconds for which rank 0, at its end, waits for ranks that make no progress. A forked rank cannot
# tell whether it is failing, and its peers may be stuck until it has gone.
_CLOSE_TIMEOUT = 60
_CLOSE_TIMEOUT_IF_FORKED = 5


class Job:
    def __init__(self, native: _core.Job, place: _place.Place | None, over_mpi: bool) -> None:
        self.native = native
        self.place = place
        self.over_mpi = over_mpi
        self.in_notebook = False
        self.was_started_to_watch = False
        self.closed = False
        self.groups = _place.groups()
        self.running: weakref.WeakValueDictionary[str, _core.Bar] = weakref.WeakValueDictionary()
        self.passes: dict[str, int] = {}
        self._inspection: _core.InspectionThread | None = None
        self._invitation: _invitation.StoreInvitation | None = None

    def is_only_watching(self) -> bool:
        return self.was_started_to_watch and not self.closed and not self.passes

    def pass_invitation(self) -> None:
        """Through torch's store, if the job has one by now."""
        place = self.place
        if not self._invitation and place and place.ranks > 1 and _invitation.has_store():
            name = f"{_program()}/{_given.get('name', '')}/{place.ranks}"
            self._invitation = _invitation.StoreInvitation(self.native, name)

    def finish_invitation(self) -> None:
        if self._invitation:
            self._invitation.finish()

    def start_inspection(self) -> None:
        """From now on, stacks are those of the calling thread, for as long as it lives."""
        folder = os.path.dirname(__file__)
        main = threading.main_thread().ident or 0
        self._inspection = _core.InspectionThread(
            self.native, _watch.Watch(), lambda: _run_all(before_reading), folder, main
        )

    def stop_inspection(self) -> None:
        if self._inspection is not None:
            self._inspection.stop()

    def close(self) -> None:
        if self.closed:
            return
        for name in list(self.running):
            flush(name)
        self.finish_invitation()
        self._close_now()

    def _close_now(self) -> None:
        self.closed = True
        if self in _unclosed:
            _unclosed.remove(self)
        try:
            self.native.close()
        finally:
            self.finish_invitation()
            self.stop_inspection()

    def close_in_failure(self) -> None:
        """Waits for no peer, which may be stuck until this rank has gone."""
        self.native.fail()
        self.native.stop_waiting_for_peers()
        self.closed = True
        if not self.over_mpi:
            self._close_now()

    def close_deferred(self) -> None:
        """Waits for no peer, and leaves it to the process's exit to say whether the job failed."""
        self.closed = True
        self.native.close_deferred()

    def fail_at_exit(self, error: BaseException | None) -> None:
        lingers = False
        with suppress(Exception):  # an error's text is the program's code
            lingers = not self.over_mpi and _errors.tell(self.native, error)
        self.native.fail()
        if not self.over_mpi:
            self.native.exit(1)  # after Ctrl-C no exit hook of the core's is run
        if lingers:
            _errors.linger()

    def retire(self, is_same_job: bool) -> None:
        """For a job that another takes the place of. Its open bars go on."""
        if is_same_job:  # the process has only learned its rank
            self.native.hand_over()
        self.native.stop_waiting_for_peers()
        if not self.running and not self.over_mpi:  # over MPI only all ranks together can close
            self.close()


# By bar name: waits for counts that compiled code has yet to make.
flushers: dict[str, Callable[[], None]] = {}


# Bring the bars that are kept up to date only now and then to their present counts.
before_reading: list[Callable[[], None]] = []
before_ending: list[Callable[[], None]] = []


def _run_all(actions: list[Callable[[], None]]) -> None:
    for action in actions:
        with suppress(Exception):
            action()


def flush(name: str) -> None:
    if flusher := flushers.get(name):
        flusher()


_lock = threading.RLock()
_job: Job | None = None
_unclosed: list[Job] = []  # also those that `_job` has taken the place of
_given: dict[str, object] = {}  # to `join`
is_asked_for = False  # by `python -m rankbar`
_is_exiting = False
_launched_alone = False  # so only a framework can give it peers
_wants_stop = False  # and the next job has yet to be told


def _native_settings(given: dict[str, object]) -> _core.Settings:
    settings = _core.Settings()
    for name, value in given.items():
        if name == "display":
            if value not in _core.Display.__members__:
                raise ValueError(f"display={value!r} is not 'auto', 'live', 'log' or 'off'")
            value = _core.Display[str(value)]
        try:
            setattr(settings, name, os.fspath(value) if isinstance(value, os.PathLike) else value)
        except TypeError:
            raise TypeError(f"the setting {name} cannot be {value!r}") from None
    return settings


def _program() -> str:
    return os.path.basename(sys.argv[0]) if sys.argv else ""


def _start(
    place: _place.Place | None,
    comm: object = None,
    only_to_close: bool = False,
    is_same_job: bool = False,
    is_unasked: bool = False,
) -> Job:
    global _job, _wants_stop, _launched_alone
    _launched_alone = False
    settings = _native_settings(_given)
    display = os.environ.get("RANKBAR_DISPLAY") or _given.get("display", "auto")
    in_notebook = display == "auto" and not _place.is_forked() and _notebook.kernel() is not None
    if in_notebook:
        settings.display = _core.Display.off
    if comm is not None:
        native = _core.join_mpi(sys.modules["mpi4py.MPI"], comm, settings)
    elif place is not None:
        native = _core.join_environment(
            settings,
            _CLOSE_TIMEOUT_IF_FORKED if _place.is_forked() else _CLOSE_TIMEOUT,
            _program(),
            _core.Group(place.rank, place.ranks, place.group) if place.group else None,
            _invitation.has_store(),
            only_to_close,
            is_unasked,
        )
    else:
        native = _core.Job()
    if _job is not None:
        _job.retire(is_same_job)
    _job = Job(native, place, comm is not None)
    _unclosed.append(_job)
    if comm is None and place is not None and _place.is_multiprocessing_child():
        from multiprocessing.util import Finalize

        Finalize(None, _end_child, (_job,), exitpriority=0)
    if _wants_stop:
        _wants_stop = False
        native.request_stop()
    if not _is_exiting:
        _job.start_inspection()
        _job.pass_invitation()
    _job.in_notebook = in_notebook and native.rank == 0
    return _job


def _end_child(job: Job) -> None:
    """multiprocessing takes a child's error for itself, and a forked child runs no exit hook."""
    error = sys.exc_info()[1]
    if error is not None and not (isinstance(error, SystemExit) and not error.code):
        job.fail_at_exit(error)
    elif _place.is_forked():
        job.native.exit(0)


def watch() -> None:
    """Makes this rank a part of the job, also if it is never to open a bar."""
    with _lock:
        if _job is None:
            _start(_place.find(), is_unasked=not is_asked_for).was_started_to_watch = True
        elif not _job.closed:
            current()


def current() -> Job:
    """A process may learn its rank after its first bar, so this looks again when it may have."""
    with _lock:
        if _job is None or _job.closed:
            return _start(_place.find())
        if not _job.over_mpi and _job.groups != _place.groups():
            _job.groups = _place.groups()
            place = _place.find()
            if place is not None and place.group and place != _job.place:
                return _start(place, is_same_job=True)
            _job.pass_invitation()
        return _job


def running(name: str) -> _core.Bar | None:
    """The open bar of that name. Starts no job."""
    return _job.running.get(name) if _job is not None else None


def has_peers() -> bool:
    """Starts no first job. It is quick, since each disabled tqdm asks."""
    global _launched_alone
    if _launched_alone and "torch.distributed" not in sys.modules and "jax" not in sys.modules:
        return _job is not None and _job.over_mpi
    job = current() if _job is not None and not _job.closed else None
    place = job.place if job else _place.find()
    _launched_alone = place is not None and place.ranks == 1
    return (job is not None and job.over_mpi) or (place is not None and place.ranks > 1)


def is_disabled() -> bool:
    """Starts no job."""
    return _core.is_disabled(_native_settings(_given))


def is_exiting() -> bool:
    return _is_exiting


def warn(topic: str, text: str) -> None:
    """Never raises."""
    with suppress(Exception):
        current().native.warn(topic, text)


def join(
    comm: object = None,
    *,
    name: str | None = None,
    display: Literal["auto", "live", "log", "off"] | None = None,
    interval: float | None = None,
    log_interval: float | None = None,
    stall_after: float | None = None,
    time_limit: float | None = None,
    status: str | os.PathLike[str] | None = None,
    history: str | os.PathLike[str] | None = None,
    prometheus: str | os.PathLike[str] | None = None,
    dir: str | os.PathLike[str] | None = None,
    job: str | None = None,
    disable: bool | None = None,
) -> None:
    """Starts the job that later bars belong to. Without this call, the first bar does.

    With an mpi4py communicator it is collective, and the ranks report over MPI. Each setting but
    `name` has a RANKBAR_ variable, which wins over it.
    """
    given = {key: value for key, value in locals().items() if value is not None and key != "comm"}
    _native_settings(given)
    if comm is not None:
        mpi = sys.modules.get("mpi4py.MPI")
        if mpi is None or not isinstance(comm, mpi.Comm):
            raise TypeError(f"join() takes an mpi4py communicator, not {type(comm).__name__}")
    global _given
    with _lock:
        # A job that has only watched so far ends without a word.
        is_only_watching = _job is not None and _job.is_only_watching()
        _given = given
        _start(None if comm is not None else _place.find(), comm, is_same_job=is_only_watching)


def never() -> bool:
    return False


is_being_compiled: Callable[[], bool] = never  # by torch.compile; see _compiler.py


def phase(name: str) -> AbstractContextManager[None]:
    """Marks what this rank is doing, so that an alert can say which rank is slow or stuck."""
    if is_being_compiled():
        return nullcontext()
    return _core.Phase((_job or current()).native, name)


def status() -> dict[str, Any]:
    """This rank's latest view of the job. It differs between ranks: never branch on it alone."""
    job = _job if _job is not None and _job.closed else current()
    if not job.closed:
        _run_all(before_reading)
    view: dict[str, Any] = json.loads(job.native.status())
    return view


def poll() -> None:
    """Under MPI below THREAD_MULTIPLE, does the exchange that is due. Never waits."""
    if _job is not None:
        _job.native.poll()


def request_stop() -> None:
    """Makes `should_stop` turn true on all ranks. It may be called from a signal handler."""
    global _wants_stop
    if _job is None:
        _wants_stop = True
    for job in list(_unclosed):
        job.native.request_stop()


def close() -> None:
    """Finishes open bars and prints the summary, as exit would. Over MPI it is collective.

    While an error is being handled, as in `except` or `finally`, it waits for no other rank, and
    the job is done only if the process goes on to end well.
    """
    if _job is None or not _job.closed:
        _run_all(before_reading + before_ending)
    if _job is None or _job.closed:
        return
    error = sys.exc_info()[1]
    ends_a_loop = isinstance(error, (StopIteration, StopAsyncIteration, GeneratorExit))
    if error is None or ends_a_loop or (isinstance(error, SystemExit) and not error.code):
        _job.close()
    elif isinstance(error, SystemExit):
        _job.close_in_failure()
    else:
        _job.close_deferred()


def _at_exit() -> None:
    """The core does the rest: it learns the exit code, and is called by MPI_Finalize."""
    global _is_exiting
    _is_exiting = True
    if _job is None or not _job.closed:
        _run_all(before_reading + before_ending)
    if _job is None:
        # Rank 0 should not have to wonder about a rank that had no bar to open.
        place = _place.find()
        if place is None or place.ranks == 1 or (place.rank == 0 and _invitation.has_store()):
            return
        _start(place, only_to_close=True)
    failing = hasattr(sys, "last_value") and not hasattr(sys, "ps1")  # by an exception
    for job in _unclosed:
        job.finish_invitation()
        job.stop_inspection()
        if failing:
            job.fail_at_exit(sys.last_value)
        job.native.begin_exit()  # MPICH's MPI_Finalize must not find rankbar's thread inside MPI


def _after_fork() -> None:
    global _job, _lock
    _job, _lock = None, threading.RLock()
    flushers.clear()


atexit.register(_at_exit)
os.register_at_fork(after_in_child=_after_fork)
