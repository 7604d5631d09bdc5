"""All that leafwise assumes of Dask's scheduler, workers and connections.

From Dask's documentation:

- "Custom Collections": the key of a partition is a name, followed by its place.
- "Data Locality": a task with `workers=` runs only there, and its inputs are brought to it.
- "Resilience": what a dead worker held is computed again, maybe with another result. Scattered
  data is lost.
- "Managing Memory": a result is dropped once no client has a future for it.
- "Actors": with `actor=True`, a task's result stays on its worker, and dies with it.
- "Foundations": a worker is a server of the `handlers` in a dict, and `rpc` calls one.

The tests hold Dask to two things more. A worker's `rpc` has the cluster's security settings. And a
client, which may have no route to the workers, can ask the scheduler to `proxy` a call, as Dask's
own actor handles do. Those handles are not used: their blocking methods share one thread on each
worker, on which two fits would deadlock.
"""

import asyncio
import concurrent.futures
import threading
import time
import traceback
import uuid
import weakref
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import Any

import cloudpickle
from dask.array import Array
from distributed import Client, Future, default_client, futures_of, get_worker
from distributed.protocol import to_serialize

from leafwise.errors import LightGBMError

# Dask gives up on a silent connection after 30 s. Waiting longer lets it notice a vanished machine
# first, and then it can rebuild the data.
SILENCE_SECONDS = 45.0
# How long an idle cluster may leave data unbuilt. A nanny restarts its worker in a few seconds.
STALL_SECONDS = 30.0
_REMOVAL_SECONDS = 5.0
_PING_SECONDS = 2.0
_POLL_SECONDS = 0.1
_SHORT_BYTES = 1 << 14


class WorkerLostError(RuntimeError):
    """Training could not go on without a worker that died.

    Attributes:
        booster: The rounds that had finished, or None if training had not begun.
    """

    booster: Any = None


class Interruption(Exception):
    """A worker has gone. Dask may be able to rebuild what it held."""

    def __init__(self, worker: str, what: str = "died") -> None:
        super().__init__(worker, what)
        self.worker, self.what = worker, what

    def __str__(self) -> str:
        return f"The worker {self.worker} {self.what}"


class Cluster:
    """Runs tasks on given workers, and never waits for one that has died."""

    def __init__(self, client: Client | None) -> None:
        self.client = client or default_client()
        if self.client.asynchronous:
            raise LightGBMError("Training blocks, so it cannot use a Client(asynchronous=True)")
        self._has_had_workers = False

    def persist(self, collections: list[Any]) -> list[list[Future]]:
        """The futures of each array's or frame's partitions, in order.

        Those of one kind are planned together. Planned apart, a frame's features and its labels
        would each get a shuffle of their own, which may leave their rows in different orders.
        """
        futures: dict[int, list[Future]] = {}
        for is_array in (True, False):
            alike = [c for c in collections if isinstance(c, Array) == is_array]
            for given, kept in zip(alike, self.client.persist(alike) if alike else (), strict=True):
                futures[id(given)] = sorted(futures_of(kept), key=lambda future: future.key[1:])
        return [futures[id(collection)] for collection in collections]

    def map(self, function: Callable[..., Any], *arguments: list[Any]) -> list[Future]:
        """Starts a task for each item of the lists, wherever Dask sees fit."""
        return list(self.client.map(function, *arguments, pure=False))

    def submit(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Future:
        """Starts a task on `worker`. Futures among the arguments become their results."""
        return self.client.submit(function, *arguments, workers=[worker], pure=False)

    def homes(self, futures: Sequence[Future]) -> list[str]:
        """The worker that holds each result, once they are made. Copies even out the load."""
        holders: dict[Any, list[str]] = {}
        # The scheduler may know of a loss before the futures do.
        while not all(holders.get(future.key) for future in futures):
            self.wait(futures)
            holders = self._block_on(self.client.who_has, futures)
        homes, load = [], Counter[str]()
        for future in futures:
            homes.append(min(sorted(holders[future.key]), key=load.__getitem__))
            load[homes[-1]] += 1
        return homes

    def results_at_home(self, function: Callable[[Any], Any], futures: list[Future]) -> list[Any]:
        """`function` of each result, worked out where that lies, so that none is copied."""
        while True:
            homes = self.homes(futures)
            tasks = [
                self.submit(home, function, part) for home, part in zip(homes, futures, strict=True)
            ]
            try:
                return self.results(tasks, homes)
            except Interruption as error:
                self.wait_for_removal(error.worker)

    def wait(self, futures: Iterable[Future], workers: Sequence[str] = ()) -> None:
        """Raises what the tasks raised. `workers` are those that they cannot do without."""
        for future in futures:
            if future.status == "finished":
                continue
            error = self._block_on(future.exception, workers=workers)
            if future.cancelled():
                raise _gone(future.key)
            if error:
                raise error

    def results(self, futures: list[Future], workers: Sequence[str] = ()) -> list[Any]:
        """The same, and fetches the results."""
        self.wait(futures, workers)
        return list(self._block_on(self.client.gather, futures, workers=workers))

    def wait_for_removal(self, worker: str) -> None:
        """Gives the scheduler a moment to learn of a death, so that it names no dead holder."""
        deadline = time.monotonic() + _REMOVAL_SECONDS
        while time.monotonic() < deadline and worker in self.client.nthreads():
            time.sleep(_POLL_SECONDS)

    def check_connected(self) -> None:
        """Raises if the client has been closed, or its scheduler has died."""
        if self.client.status != "running":
            raise WorkerLostError("The client has lost its cluster") from None

    def block[T](self, coroutine: Coroutine[Any, Any, T], check: Callable[[], None]) -> T:
        """Runs `coroutine` on the client's loop, unless `check` or Ctrl-C raises meanwhile."""
        outcome = asyncio.run_coroutine_threadsafe(coroutine, self.client.loop.asyncio_loop)
        try:
            while not concurrent.futures.wait([outcome], _POLL_SECONDS).done:
                self.check_connected()
                check()
            return outcome.result()
        except concurrent.futures.CancelledError as error:
            raise _gone(error) from None
        finally:
            outcome.cancel()

    def _block_on(
        self, method: Callable[..., Any], *arguments: Any, workers: Sequence[str] = ()
    ) -> Any:
        """Calls a method of the client's that might otherwise wait for ever."""
        busy_at = time.monotonic()

        async def call() -> Any:
            return await method(*arguments)  # On the client's own loop, it is a coroutine.

        def check() -> None:
            nonlocal busy_at
            tasks = self.client.processing()
            if gone := set(workers) - tasks.keys():
                raise Interruption(min(gone))
            self._has_had_workers |= bool(tasks)
            # A cluster that is still starting may take as long as it needs.
            if any(tasks.values()) or not self._has_had_workers:
                busy_at = time.monotonic()
            elif time.monotonic() - busy_at > STALL_SECONDS:
                raise WorkerLostError(f"No worker has taken up the data for {STALL_SECONDS:g} s")

        return self.block(call(), check)


def _gone(what: object) -> WorkerLostError:
    return WorkerLostError(f"Some of the data is gone, and Dask cannot rebuild it: {what}")


class Crew:
    """An object on each of some workers. They are called together, and can talk to one another.

    Member i is `make(line, threads, *inputs[i])`, with its `Line` and its worker's threads.
    """

    def __init__(
        self, cluster: Cluster, make: Callable[..., Any], inputs: dict[str, Sequence[Any]]
    ) -> None:
        self._cluster, self._name, self._workers = cluster, uuid.uuid4().hex, list(inputs)
        self._leases = [
            cluster.client.submit(
                _Lease,
                *(self._name, self._workers, rank, make, *inputs[worker]),
                key=f"leafwise-{self._name}-{rank}",
                workers=[worker],
                actor=True,
            )
            for rank, worker in enumerate(self._workers)
        ]
        try:
            cluster.wait(self._leases, self._workers)
        except BaseException:
            self.close()
            raise
        cluster._has_had_workers = True

    def call(self, method: str, *arguments: Any) -> list[Any]:
        """What each member returns. If one raises, the others may be stuck until `close`."""
        leader = self._workers[0]

        def ask(**message: Any) -> Any:
            message |= {"op": "leafwise", "crew": self._name, "rank": 0}
            return self._cluster.client.scheduler.proxy(worker=leader, msg=message)

        request = cloudpickle.dumps((method, arguments))
        asked = _answer(ask, leader, "lead", request, SILENCE_SECONDS)
        return [*map(cloudpickle.loads, self._cluster.block(asked, self._check))]

    def close(self) -> None:
        """Frees the workers, even those that wait for a message."""
        for lease in self._leases:
            lease.release()

    def _check(self) -> None:
        for worker, lease in zip(self._workers, self._leases, strict=True):
            if lease.status != "finished":
                raise Interruption(worker)


class Line:
    """One member's messages to and from the others, for its own thread."""

    def __init__(self, worker: Any, crew: str, workers: list[str], rank: int) -> None:
        self.rank, self.size, self.workers = rank, len(workers), workers
        self.messages_sent = self.bytes_sent = 0
        self._worker, self._crew = worker, crew
        # Messages are numbered, since they may take different connections.
        self._sent, self._received = Counter[int](), Counter[int]()
        self._inbox: dict[tuple[int, int], bytes] = {}
        self._in_flight: set[concurrent.futures.Future[None]] = set()
        self._changed = threading.Condition()
        self._failure: Interruption | None = None

    def send(self, to: int, message: bytes) -> None:
        """Does not wait."""
        self.messages_sent, self.bytes_sent = self.messages_sent + 1, self.bytes_sent + len(message)
        self._sent[to] += 1
        delivery = self._deliver(to, self._sent[to], message)
        self._in_flight = {sending for sending in self._in_flight if not sending.done()}
        self._in_flight.add(
            asyncio.run_coroutine_threadsafe(delivery, self._worker.loop.asyncio_loop)
        )

    def receive(self, sender: int) -> bytes:
        """The next message from `sender`."""
        self._received[sender] += 1
        key = sender, self._received[sender]
        with self._changed:
            self._changed.wait_for(lambda: key in self._inbox or self._failure)
            self._check()
            return self._inbox.pop(key)

    def flush(self) -> None:
        """Waits until all that was sent has arrived, so that no loss goes unnoticed."""
        concurrent.futures.wait(self._in_flight)
        self._check()

    def accept(self, sender: int, number: int, message: bytes) -> None:
        """Takes a message in."""
        with self._changed:
            self._inbox[sender, number] = message
            self._changed.notify()

    def cut(self, reason: Interruption) -> None:
        """Makes every wait fail, now or later."""
        with self._changed:
            self._failure = reason
            self._changed.notify()

    def asker(self, rank: int) -> Callable[..., Awaitable[Any]]:
        """Calls `_handle` for another member."""
        peer = self._worker.rpc(self.workers[rank])
        return lambda **message: peer.leafwise(crew=self._crew, rank=rank, **message)

    async def _deliver(self, to: int, number: int, message: bytes) -> None:
        # A short message is soonest sent inside the request, and a long one as a view, uncopied.
        body = message if len(message) < _SHORT_BYTES else to_serialize(memoryview(message))
        try:
            await self.asker(to)(verb="accept", sender=self.rank, number=number, body=body)
        except OSError as error:
            self.cut(Interruption(self.workers[to], f"cannot be reached ({error})"))

    def _check(self) -> None:
        if self._failure:
            raise Interruption(*self._failure.args)


# The members in this process, by crew and rank.
_MEMBERS: dict[tuple[str, int], tuple[Any, Line]] = {}


class _Lease:
    """The actor. A member lasts as long as Dask keeps this."""

    def __init__(
        self, crew: str, workers: list[str], rank: int, make: Callable[..., Any], *inputs: Any
    ) -> None:
        worker = get_worker()
        worker.handlers["leafwise"] = _handle
        line = Line(worker, crew, workers, rank)
        _MEMBERS[crew, rank] = make(line, worker.state.nthreads, *inputs), line
        weakref.finalize(self, _dismiss, crew, rank)


def _dismiss(crew: str, rank: int) -> None:
    _, line = _MEMBERS.pop((crew, rank))
    line.cut(Interruption(line.workers[rank], "has left the run"))


async def _handle(crew: str, rank: int, verb: str, body: Any = None, **details: Any) -> Any:
    """Serves the client and the other members, on the worker's event loop."""
    if verb == "ping" or (crew, rank) not in _MEMBERS:
        return {}
    try:
        member, line = _MEMBERS[crew, rank]
        if verb == "accept":
            return line.accept(details["sender"], details["number"], body)
        work = _work(member, line, body)
        result = await (work if verb == "work" else _lead(work, line, body, details["patience"]))
        return {"result": to_serialize(cloudpickle.dumps(result))}
    except Exception as error:
        return {"error": to_serialize(_pickled_error(error))}


async def _lead(
    own_work: Awaitable[bytes], line: Line, request: bytes, patience: float
) -> list[bytes]:
    """Passes a call on to the others. The first failure ends it, since the rest may never."""
    answers = [
        _answer(line.asker(rank), line.workers[rank], "work", request, patience)
        for rank in range(1, line.size)
    ]
    tasks = [asyncio.ensure_future(answer) for answer in (own_work, *answers)]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def _work(member: Any, line: Line, request: bytes) -> bytes:
    """Runs a method in a new thread, so that it never waits for one that another fit holds."""
    outcome: concurrent.futures.Future[bytes] = concurrent.futures.Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            method, arguments = cloudpickle.loads(request)
            result = getattr(member, method)(*arguments)
            line.flush()
            outcome.set_result(cloudpickle.dumps(result))
        except BaseException as error:
            where = "".join(traceback.format_tb(error.__traceback__))
            # An exit must not reach the worker's event loop.
            failure = error if isinstance(error, Exception) else RuntimeError(repr(error))
            if not isinstance(error, LightGBMError):
                failure.add_note(f"Raised on the worker {line.workers[line.rank]}:\n{where}")
            outcome.set_exception(failure)

    threading.Thread(target=run, name="leafwise", daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def _answer(
    ask: Callable[..., Awaitable[Any]], worker: str, verb: str, request: bytes, patience: float
) -> Any:
    """The reply to a request, which may take any time while the worker still answers pings."""
    reply = asyncio.ensure_future(ask(verb=verb, body=to_serialize(request), patience=patience))
    try:
        while not (await asyncio.wait([reply], timeout=_PING_SECONDS))[0]:
            await asyncio.wait_for(ask(verb="ping"), patience)
        answer = reply.result()
    except TimeoutError:
        raise WorkerLostError(f"The worker {worker} has not answered for {patience:g} s") from None
    except OSError as error:
        raise Interruption(worker, f"cannot be reached ({error})") from None
    finally:
        reply.cancel()
    if not answer:
        raise Interruption(worker, "has left the run")
    if "error" in answer:
        raise cloudpickle.loads(answer["error"])
    return cloudpickle.loads(answer["result"])


def _pickled_error(error: Exception) -> bytes:
    try:
        cloudpickle.loads(pickled := cloudpickle.dumps(error))
    except Exception:  # The user's own type, which may hold anything.
        pickled = cloudpickle.dumps(RuntimeError("".join(traceback.format_exception(error))))
    return bytes(pickled)
