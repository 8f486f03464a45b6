"""Serve another server's API, with the calls that leak into its content repaired."""

import argparse
import logging

from callsift.servers._reporting.settings import LOG_FORMAT


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("upstream", metavar="UPSTREAM", help="its base URL, such as http://127.0.0.1:8080/v1")
    add("--parser", metavar="NAME", default="any", help="the tool format; any by default")
    add(
        "--reasoning", metavar="NAME", help="the reasoning style; with --parser any, any by default"
    )
    add("--thinking", action="store_const", const=True, help="the prompt opens the reasoning")
    add("--reasoning-key", metavar="KEY", help="the field of a chat message that has the reasoning")
    add(
        "--read-logprobs",
        action="store_true",
        help="recover the calls that the upstream swallows, as Ollama does, from its logprobs",
    )
    add("--all-paths", action="store_true", help="also serve the upstream's paths outside /v1")
    add("--host", default="127.0.0.1", help="the address to listen on; %(default)s by default")
    add("--port", type=int, default=8001, metavar="N", help="%(default)s by default, 0 for any")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="of the upstream's silence")


def run(options: argparse.Namespace) -> int:
    try:
        from callsift.servers._proxy.server import ProxyServer
        from callsift.servers.proxy import create_app
    except ImportError as error:
        raise ImportError(f"the proxy needs the extra callsift[proxy]: {error}") from None
    if not 0 <= options.port <= 65535:
        raise ValueError("--port must be from 0 to 65535")
    logging.basicConfig(format=LOG_FORMAT)
    app = create_app(
        options.upstream,
        parser=options.parser,
        reasoning=options.reasoning,
        thinking=options.thinking,
        reasoning_key=options.reasoning_key,
        all_paths=options.all_paths,
        timeout=options.timeout,
        read_logprobs=options.read_logprobs,
    )
    server = ProxyServer(app)
    with server.listen(options.host, options.port) as listener:
        host = f"[{options.host}]" if ":" in options.host else options.host
        print(f"Serving http://{host}:{listener.getsockname()[1]}/v1", flush=True)
        server.run([listener])
    return 0
