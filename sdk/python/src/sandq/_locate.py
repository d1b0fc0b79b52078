"""Finds the server: by arguments, then by the environment, then a running `sandq dev`."""

from __future__ import annotations

import json
import os
import re
import ssl
import sys
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from ._errors import Error


@dataclass(frozen=True)
class Server:
    url: str
    api_key: str = field(repr=False)
    tls_ca: str | None

    def tls(self) -> ssl.SSLContext | None:
        if urlsplit(self.url).scheme != "https":
            return None
        try:
            return ssl.create_default_context(cafile=self.tls_ca)
        except OSError as error:
            raise Error(f"SANDQ_TLS_CA or tls_ca: no PEM certificate can be read from {self.tls_ca}: {error}") from None


def locate(url: str | None, api_key: str | None, tls_ca: str | os.PathLike[str] | None) -> Server:
    url = (url or os.environ.get("SANDQ_URL", "")).strip()
    api_key = (api_key or os.environ.get("SANDQ_API_KEY", "")).strip()
    tls_ca = tls_ca or os.environ.get("SANDQ_TLS_CA")
    if not url:
        if os.environ.get("SANDQ_ADDRESS"):
            raise Error("SANDQ_ADDRESS is for gRPC, and this client speaks HTTP: set SANDQ_URL too")
        # Its key goes to no address but its own.
        dev = _running_dev()
        url, api_key = dev["url"], api_key or dev["api_key"]
    _check_url(url)
    if not re.fullmatch("[!-~]+", api_key):
        raise Error(f"the API key for {url} is missing, or has characters that no key has: set SANDQ_API_KEY")
    return Server(url.rstrip("/"), api_key, os.path.abspath(tls_ca) if tls_ca else None)


def _check_url(url: str) -> None:
    if "@" in url:
        raise Error("the URL must hold no key: give that as SANDQ_API_KEY")
    try:
        whole = re.fullmatch("https?://[!-~]+", url) and (parts := urlsplit(url)).hostname and parts.port != 0
    except ValueError:
        whole = False
    if not whole or "?" in url or "#" in url:
        raise Error(f"{url!r} is not a gateway's URL: give one such as https://sandq.example.com:8443")


def _running_dev() -> dict[str, str]:
    """Reads the newest of the files that internal/devfile keeps for this user."""
    if sys.platform == "linux":
        import fcntl

        own, invoker = os.geteuid(), os.environ.get("SUDO_UID", "")
        cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        paths = [
            *Path("/run/sandq-dev").glob(f"*-{invoker if own == 0 and invoker.isdigit() else own}.json"),
            *(cache / "sandq/dev").glob(f"*-{own}.json"),
        ]
        for path in sorted(paths, key=lambda path: path.name, reverse=True):
            try:
                with path.open("rb") as file:
                    try:
                        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    except BlockingIOError:  # A server keeps its file locked for as long as it lives.
                        found: dict[str, str] = json.load(file)
                        return found
            except FileNotFoundError:
                continue
    raise Error("no `sandq dev` is running: start one, or set SANDQ_URL and SANDQ_API_KEY")
