"""A proxy between two loopback ports that adds to each round trip, and does not limit the throughput."""

import asyncio
import socket
import threading
from contextlib import suppress

ROUND_TRIP_SECONDS = 0.05


async def carry(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    later = asyncio.get_running_loop().call_later
    with suppress(OSError):
        while data := await source.read(1 << 20):
            later(ROUND_TRIP_SECONDS / 2, target.write, data)
    later(ROUND_TRIP_SECONDS / 2, target.close)


def far_away(port: int) -> int:
    """A port that leads to `port`, until this process ends."""
    listener = socket.create_server(("127.0.0.1", 0))

    async def join(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        to_client.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(carry(from_client, to_server), carry(from_server, to_client))

    async def serve() -> None:
        await (await asyncio.start_server(join, sock=listener)).serve_forever()

    threading.Thread(target=asyncio.run, args=[serve()], daemon=True).start()
    return int(listener.getsockname()[1])
