"""The proxy as an ASGI application, for a server of your choice. It needs `callsift[proxy]`."""

from callsift.servers._proxy.app import create_app

__all__ = ["create_app"]
