"""Sends back each WebSocket message, and prints each close code. Usage: websocket_echo.py PORT"""

import asyncio
import sys

import websockets


async def echo(connection, *_path):
    async for message in connection:
        await connection.send(message)
    print("closed", connection.close_code, flush=True)


async def main():
    async with websockets.serve(echo, "127.0.0.1", int(sys.argv[1]), max_size=None):
        print("ready", flush=True)
        await asyncio.Future()


asyncio.run(main())
