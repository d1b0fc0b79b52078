"""Takes a map's jobs from their source, and stores them in its batch."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncIterable, Iterable, Mapping

from ._api import Api, Json, Request, encode
from ._errors import ResourceExhausted
from ._job import Job
from ._prepare import prepare, with_language

Source = Iterable[str | Job] | AsyncIterable[str | Job]

_GROUP_JOBS = 500
_GROUP_BYTES = 1 << 20
# What the server takes in one request, less room for the fields around a job.
_REQUEST_BYTES = (128 << 20) - 1024


class Intake:
    """`read` and `send` run side by side, and `send` takes whatever has gathered since its last message.

    So a fast source fills large messages, and the jobs of a slow one start without waiting for
    company. Each counter has one writer, which is why none needs a lock.
    """

    def __init__(self, api: Api, batch_id: str, shared: Json, ahead: int) -> None:
        self._api, self._batch_id, self._shared, self._ahead = api, batch_id, shared, ahead
        # Once it is `ahead`, the source rests until a message's worth has been delivered.
        self._resume_at = ahead - min(_GROUP_JOBS, (ahead + 1) // 2)
        self._most = _GROUP_JOBS
        self._changed = api.waiting.signal()
        self._waiting: deque[bytes] = deque()
        self._taken = self._stored = self.delivered = 0
        self._bytes_taken = self._bytes_stored = 0
        self._exhausted = self._ended = self._stopped = False
        # Whether the batch is closed, so that nothing is left to cancel once its results are in.
        self.closed = False
        self.failure: BaseException | None = None

    async def result_is_due(self) -> bool:
        """Waits until a stored job's result is outstanding, or none ever will be."""
        await self._changed.until(lambda: self._stored > self.delivered or self._ended)
        return self._stored > self.delivered

    def deliver(self) -> None:
        self.delivered += 1
        if self._taken - self.delivered == self._resume_at:
            self._changed.notify()

    def stop(self) -> None:
        self._stopped = True
        self._changed.notify()

    async def read(self, jobs: Source) -> None:
        try:
            if isinstance(jobs, Iterable):
                for job in jobs:
                    if not await self._take(job):
                        break
            else:
                async for job in jobs:
                    if not await self._take(job):
                        break
        except BaseException as error:  # The caller gets it, after the results of the jobs before it.
            self.failure = self.failure or error
        self._exhausted = True
        self._changed.notify()

    async def _take(self, job: object) -> bool:
        """Returns once the source may be asked again, or with False if it is not to be."""
        if isinstance(job, str):
            own = {"code": job}
        elif isinstance(job, Mapping):
            own = await prepare(self._api, job)
        else:
            raise TypeError(f"job {self._taken} is {type(job)}; give its code as str, or the job as a dict")
        encoded = encode(with_language({**self._shared, **own}))
        self._taken += 1
        self._bytes_taken += len(encoded)
        self._waiting.append(encoded)
        if len(self._waiting) == 1:
            self._changed.notify()
        if self._taken - self.delivered >= self._ahead:
            await self._changed.until(lambda: self._stopped or self._taken - self.delivered <= self._resume_at)
        if not self._has_room():
            await self._changed.until(lambda: self._stopped or self._has_room())
        return not self._stopped

    def _has_room(self) -> bool:
        return (
            self._taken - self._stored < 2 * _GROUP_JOBS and self._bytes_taken - self._bytes_stored < 2 * _GROUP_BYTES
        )

    async def send(self) -> None:
        try:
            while not self.closed:
                await self._changed.until(lambda: self._waiting or self._exhausted or self._stopped)
                if self._stopped:
                    break
                await self._api.retry(self._store_some)
                self._changed.notify()
        except BaseException as error:
            self.failure = error
        self._ended = True
        self.stop()

    async def _store_some(self) -> None:
        """A job leaves _waiting only once it is stored. Its position makes it safe to send again."""
        if self._stopped:
            return
        exhausted, count, size = self._exhausted, len(self._waiting), 0
        jobs: list[bytes] = []
        for index in range(min(count, self._most)):
            job = self._waiting[index]
            if jobs and size + len(job) > _GROUP_BYTES:
                break
            jobs.append(job)
            size += len(job)
        last = exhausted and len(jobs) == count
        head = encode({"batch_id": self._batch_id, "offset": self._stored, "close": last})[:-1]
        rest = b'"jobs":[%b]' % b",".join(jobs) if size <= _REQUEST_BYTES else b'"oversize_job_bytes":%d' % size
        try:
            await self._api.once(Request("POST", "/v1/batches:addJobs", b"%b,%b}" % (head, rest)))
        except ResourceExhausted as error:
            if error.ceiling and error.ceiling[0] == "queued_jobs":
                # Half of the ceiling, so that the queue is filled again before it is empty.
                self._most = max(1, min(_GROUP_JOBS, error.ceiling[1] // 2))
                if len(jobs) > self._most:
                    return
            raise
        for _ in jobs:
            self._waiting.popleft()
        self._stored += len(jobs)
        self._bytes_stored += size
        self.closed = last
