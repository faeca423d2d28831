"""Clients that misbehave, crowd in, or outstay the server."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Sequence

import numpy as np

from bench.serving.clients import ANSWERED, FAILED, PATIENCE_S, REFUSED, Grpc, Http, Request, timed
from bench.serving.servers import Server
from bench.timing import Row

CLIENTS, TENTHS = 16, 10
# Of every hundred requests. Those that stall send half of theirs, and hold the connection open.
BEHAVIOURS = {"http": 55, "grpc": 20, "vanish": 10, "break off": 5, "cancel": 9, "stall": 1}
STALL_S, SETTLE_S = 1, 0.3
# Under the usual limit on a process's descriptors.
MOST_IN_FLIGHT = 900


async def churn(server: Server, sent: Request, requests: int) -> Row:
    http, grpc, chance = Http(server), Grpc(server), random.Random(0)
    outcomes: Counter[str] = Counter()
    behaviours: Counter[str] = Counter()
    stalled, tenths, half = [], [], sent.http[: len(sent.http) // 2]

    async def client(queue: list[str]) -> None:
        while queue:
            behaviour, pause_s = queue.pop(), chance.choice([0, 0.001])
            behaviours[behaviour] += 1
            if behaviour in ("http", "grpc"):
                outcomes[await (http if behaviour == "http" else grpc).infer(sent)] += 1
            elif behaviour == "cancel":
                await grpc.cancel(sent, pause_s)
            elif behaviour == "stall":
                stalled.append(asyncio.create_task(http.vanish(half, STALL_S)))
            else:
                await http.vanish(sent.http if behaviour == "vanish" else half, pause_s)

    for _ in range(TENTHS):
        queue = chance.choices(list(BEHAVIOURS), list(BEHAVIOURS.values()), k=requests // TENTHS)
        await asyncio.gather(*(client(queue) for _ in range(CLIENTS)))
        await asyncio.gather(*stalled, http.close())
        await asyncio.sleep(SETTLE_S)
        tenths.append({"resident_mb": server.resident_mb(), "descriptors": server.descriptors()})
    await grpc.close()
    statistics = server.statistics()
    return {
        "requests": behaviours.total(),
        "waited": outcomes.total(),
        "answered": outcomes[ANSWERED] + outcomes[REFUSED],
        "abandoned_whole": behaviours["vanish"] + behaviours["cancel"],
        "counted": statistics["success"]["count"] + statistics["fail"]["count"],
        "pending": server.pending(),
        "tenths": tenths,
    }


async def capacity(server: Server, sent: Request, seconds: float) -> float:
    """Requests a second, for clients that each wait for their answer."""
    http, began = Http(server), time.perf_counter()

    async def client() -> int:
        answers = 0
        while time.perf_counter() < began + seconds:
            answers += await http.infer(sent) == ANSWERED
        return answers

    answers = sum(await asyncio.gather(*(client() for _ in range(CLIENTS))))
    await http.close()
    return answers / (time.perf_counter() - began)


def _p99(results: Sequence[tuple[str, float]], outcome: str) -> float | None:
    times = [ms for got, ms in results if got == outcome]
    return float(np.percentile(times, 99)) if times else None


async def flood(server: Server, protocol: str, sent: Request, per_s: float, seconds: float) -> Row:
    """Requests leave on the clock, whatever became of the earlier ones, and are timed from when they were due."""
    client = Http(server) if protocol == "http" else Grpc(server)
    due_count, began = round(per_s * seconds), time.perf_counter()
    tasks, flying = [], set[asyncio.Task[tuple[str, float]]]()
    for index in range(due_count):
        due = began + index / per_s
        await asyncio.sleep(due - time.perf_counter())
        if len(flying) < MOST_IN_FLIGHT:
            tasks.append(task := asyncio.create_task(timed(client.infer(sent), due)))
            flying.add(task)
            task.add_done_callback(flying.discard)
    results = await asyncio.gather(*tasks)
    taken_s = time.perf_counter() - began
    await client.close()
    counts, third = Counter(outcome for outcome, _ in results), len(results) // 3
    return {outcome: counts[outcome] for outcome in (ANSWERED, REFUSED, FAILED)} | {
        "unsent": due_count - len(results),
        "answered_per_s": counts[ANSWERED] / taken_s,
        "refused_p99_ms": _p99(results, REFUSED),
        "middle_p99_ms": _p99(results[third : 2 * third], ANSWERED),
        "last_p99_ms": _p99(results[2 * third :], ANSWERED),
    }


async def mixed(server: Server, requests: Sequence[Request], rounds: int) -> Row:
    http, chance = Http(server), random.Random(0)
    alone = {sent: await http.exchange(sent) for sent in requests}
    different = 0
    for _ in range(rounds):
        order = chance.sample(requests, len(requests))
        replies = await asyncio.gather(*map(http.exchange, order))
        different += sum(reply[0] != 200 or reply != alone[sent] for sent, reply in zip(order, replies, strict=True))
    await http.close()
    return {"requests": rounds * len(requests), "different": different}


async def drain(server: Server, sent: Request) -> Row:
    """The signal comes once a request has been answered, when the others have long been accepted."""
    clients: list[Http | Grpc] = [Http(server), Grpc(server)]
    await asyncio.gather(*(client.infer(sent) for client in clients for _ in range(CLIENTS // 2)))
    tasks = [asyncio.create_task(client.infer(sent)) for client in clients for _ in range(CLIENTS // 2)]
    _, waiting = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    server.process.terminate()
    began = time.perf_counter()
    outcomes = await asyncio.gather(*waiting)
    status = await asyncio.to_thread(server.process.wait, PATIENCE_S)
    row = {"in_flight": len(waiting), "answered": outcomes.count(ANSWERED), "status": status}
    exit_s = time.perf_counter() - began
    await asyncio.gather(*(client.close() for client in clients))
    return row | {"exit_s": exit_s}
