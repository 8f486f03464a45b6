"""What goes wrong between the client and the upstream, each with its cause."""

import errno
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
from aiohttp.http import HttpProcessingError

from callsift.servers._reporting.settings import logger


class ProxyError(Exception):
    """What the client is told. The proxy's own messages hold none of its or the model's words."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(status, code, message)
        self.status, self.code, self.message = status, code, message


def logged(error: ProxyError) -> None:
    """What the upstream itself has said may quote the request, so that stays out of the log."""
    said = "it has sent an error" if error.code == "upstream_error" else error.message
    logger.warning("callsift proxy: %s: %s", error.code, said)


def garbage(what: str) -> ProxyError:
    return ProxyError(502, "upstream_invalid", f"the upstream sent {what}")


def out_of_files() -> ProxyError:
    return ProxyError(503, "too_many_files", "the proxy has too many open files; raise `ulimit -n`")


def stalled(seconds: float) -> ProxyError:
    return ProxyError(504, "upstream_timeout", f"the upstream was silent for {seconds:g} s")


def ended_early() -> ProxyError:
    return ProxyError(502, "upstream_failed", "the upstream ended before the reply did")


@contextmanager
def upstream_failures(timeout: float) -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise _failure_to_connect(error) from None
    except TimeoutError:
        raise stalled(timeout) from None
    except (aiohttp.ClientError, HttpProcessingError, ssl.SSLError):
        message = "the upstream closed the connection, or broke the protocol"
        raise ProxyError(502, "upstream_failed", message) from None


def _failure_to_connect(error: Exception) -> ProxyError:
    cause = error.__cause__
    if isinstance(cause, ssl.SSLCertVerificationError):
        message = f"the upstream's certificate is not trusted: {cause.verify_message}"
        return ProxyError(502, "upstream_tls", message)
    if isinstance(cause, ssl.SSLError):
        return ProxyError(502, "upstream_tls", f"TLS with the upstream failed: {cause.reason}")
    number = getattr(cause, "errno", None)
    if number in (errno.EMFILE, errno.ENFILE):
        return out_of_files()
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        why = "it did not answer in time"
    elif isinstance(error, aiohttp.ClientConnectorDNSError):
        why = "its host name is not known"
    elif number == errno.ECONNREFUSED:
        why = "it refused the connection"
    else:
        why = "it hung up"
    return ProxyError(502, "upstream_down", f"the upstream cannot be reached: {why}")
