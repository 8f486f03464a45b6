"""Serve another server's OpenAI API, with the calls that leak into its content repaired."""

import argparse
import logging
import socket

import callsift


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("upstream", metavar="UPSTREAM", help="its base URL, such as http://127.0.0.1:8080/v1")
    add("--parser", metavar="NAME", default="any", help="the tool format; any by default")
    add(
        "--reasoning", metavar="NAME", help="the reasoning style; with --parser any, any by default"
    )
    add("--thinking", action="store_const", const=True, help="the prompt opens the reasoning")
    add("--host", default="127.0.0.1", help="the address to listen on; %(default)s by default")
    add("--port", type=int, default=8001, metavar="N", help="%(default)s by default, 0 for any")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="of the upstream's silence")


def run(options: argparse.Namespace) -> int:
    try:
        import uvicorn

        from callsift.servers._proxy.app import make_app
        from callsift.servers._proxy.upstream import Upstream
    except ImportError as error:
        raise ImportError(f"the proxy needs the extra callsift[proxy]: {error}") from None
    if not (0 <= options.port <= 65535 and 0 < options.timeout < float("inf")):
        raise ValueError("--port must be from 0 to 65535, and --timeout more than 0")
    parser = callsift.load(options.parser, options.reasoning)
    app = make_app(Upstream(options.upstream, options.timeout), parser, options.thinking)
    logging.basicConfig(format="%(asctime)s %(message)s")
    # An access log would show a key that stands in a query.
    config = uvicorn.Config(
        app,
        access_log=False,
        log_level="warning",
        server_header=False,
        date_header=False,
        ws="none",
    )
    is_ipv6 = ":" in options.host
    family, address = socket.AF_INET6 if is_ipv6 else socket.AF_INET, (options.host, options.port)
    with socket.create_server(address, family=family, backlog=config.backlog) as listener:
        # asyncio leaves Nagle's algorithm on for such a socket, and that holds chunks back.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host = f"[{options.host}]" if is_ipv6 else options.host
        print(f"Serving http://{host}:{listener.getsockname()[1]}/v1", flush=True)
        uvicorn.Server(config).run([listener])
    return 0
