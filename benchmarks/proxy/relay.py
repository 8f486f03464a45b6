"""The floor for a proxy in Python: aiohttp on uvloop, which only copies bytes.

python -m benchmarks.proxy.relay ORIGIN PORT
"""

import asyncio
import sys

import uvloop
from aiohttp import ClientSession, web


async def serve(origin: str, port: int) -> None:
    async with ClientSession(origin) as session:

        async def copy(request: web.BaseRequest) -> web.StreamResponse:
            body = await request.content.read()
            async with session.post(request.path, data=body) as given:
                sent = web.StreamResponse(headers={"content-type": given.content_type})
                await sent.prepare(request)
                while block := await given.content.readany():
                    await sent.write(block)
            return sent

        server = web.Server(copy, access_log=None)
        listener = await asyncio.get_running_loop().create_server(server, "127.0.0.1", port)
        await listener.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1], int(sys.argv[2])))
