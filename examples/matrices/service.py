"""A pool of workers that pretends to multiply matrices: service.py WORKERS PORT ADDRESS.

A request is {"size": N}. It costs N cubed steps, which the workers share, and requests take
turns. The workers wait and do not compute, so any number of them fit on any machine.
"""

import asyncio
import contextlib
import json
import os
import sys

STEPS_PER_SECOND = 100_000_000


async def serve(workers: int, port: int, address: str) -> None:
    pool = asyncio.Lock()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(EOFError, ConnectionError):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                length = int(head.partition(b"content-length:")[2].split()[0])
                size = json.loads(await reader.readexactly(length))["size"]
                async with pool:
                    share = size**3 / workers / STEPS_PER_SECOND
                    await asyncio.gather(*(asyncio.sleep(share) for _ in range(workers)))
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    await (await asyncio.start_server(answer, address, port)).serve_forever()


# A pod cannot listen on the address that its Service has.
IS_POD = "KUBERNETES_SERVICE_HOST" in os.environ
asyncio.run(serve(int(sys.argv[1]), int(sys.argv[2]), "0.0.0.0" if IS_POD else sys.argv[3]))
