import json
import os
import ssl
from pathlib import Path

import pytest
import sandq
import trustme
from rig import Dev, Relay


def test_a_running_dev_is_found_and_a_dead_one_is_not(dev: Dev, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("SANDQ_URL")
    monkeypatch.delenv("SANDQ_API_KEY")
    newer = Path(os.environ["XDG_CACHE_HOME"], "sandq/dev", f"{'9' * 20}-{os.geteuid()}.json")
    newer.write_text(json.dumps({"url": f"{dev.url}/dead", "api_key": "dead"}))
    client = sandq.Client()
    assert repr(client) == f"Client({dev.url!r})"
    assert client.run("print(1)").ok


def test_the_devs_key_and_another_servers_are_never_mixed(dev: Dev, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("SANDQ_API_KEY")
    with pytest.raises(sandq.Error, match="SANDQ_API_KEY"):
        sandq.Client()
    monkeypatch.delenv("SANDQ_URL")
    monkeypatch.setenv("SANDQ_ADDRESS", "127.0.0.1:1")
    with pytest.raises(sandq.Error, match="set SANDQ_URL"):
        sandq.Client()


def test_settings_are_taken_as_people_paste_them(dev: Dev) -> None:
    assert sandq.Client(f" {dev.url}/\r\n", f"{dev.key}\r\n").runtimes()


@pytest.mark.parametrize(
    "url", ["localhost:80", "http://", "http://a:b", "http://a b", "http://a?b", "http://:secret@a"]
)
def test_a_bad_url_is_refused_before_any_call(url: str) -> None:
    with pytest.raises(sandq.Error, match="URL") as raised:
        sandq.Client(url, "key")
    assert "secret" not in str(raised.value)


def test_a_key_cannot_add_a_header(dev: Dev) -> None:
    with pytest.raises(sandq.Error, match="characters that no key has"):
        sandq.Client(dev.url, "a\r\nX-Other: b")


def test_tls_trusts_a_private_ca_and_nothing_else(dev: Dev, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    (ca := tmp_path / "ca.pem").write_bytes(b"\xef\xbb\xbf" + authority.cert_pem.bytes().replace(b"\n", b"\r\n"))
    with Relay(dev, context) as relay:
        with pytest.raises(sandq.Unavailable, match=r"CERTIFICATE_VERIFY_FAILED.*SANDQ_TLS_CA"):
            sandq.Client(relay.url).runtimes()
        monkeypatch.setenv("SANDQ_TLS_CA", str(ca))
        with pytest.raises(sandq.Unavailable, match="mismatch"):
            sandq.Client(relay.url.replace("127.0.0.1", "localhost")).runtimes()
        text = "x" * 2_000_000
        assert relay.client().run("cat", language="bash", stdin=text).stdout == text
        with pytest.raises(sandq.Error, match="no PEM certificate"):
            sandq.Client(relay.url, tls_ca=__file__)
