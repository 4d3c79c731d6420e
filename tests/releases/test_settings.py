from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ray_bisect.model.errors import UsageError
from ray_bisect.releases.settings import IndexSettings, redact

pytestmark = pytest.mark.usefixtures("no_index_settings")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_each_source_beats_the_one_before(tmp_path, monkeypatch):
    assert IndexSettings.locate().url is None
    write(tmp_path / "pip.conf", "[global]\nindex_url = http://pip-file.invalid/%2F\ncert = /ca.pem")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    assert IndexSettings.locate().url == "http://pip-file.invalid/%2F"
    write(tmp_path / "config/uv/uv.toml", '[[index]]\nurl = "http://uv-file.invalid"\ndefault = true')
    assert IndexSettings.locate().url == "http://uv-file.invalid"
    write(tmp_path / "pyproject.toml", '[tool.uv.pip]\nindex-url = "http://project.invalid"')
    assert IndexSettings.locate().url == "http://project.invalid"
    for variable in ("PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX"):
        monkeypatch.setenv(variable, f"http://{variable}.invalid")
        assert IndexSettings.locate().url == f"http://{variable}.invalid"
    assert IndexSettings.locate().certificates == "/ca.pem"


def test_a_named_index_gets_its_credentials_and_never_shows_them(monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", "our-mirror=https://mirror.invalid/simple")
    monkeypatch.setenv("UV_INDEX_OUR_MIRROR_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_OUR_MIRROR_PASSWORD", "s@cret/")
    settings = IndexSettings.locate()
    assert settings.url == "https://me:s%40cret%2F@mirror.invalid/simple"
    assert "cret" not in settings.name + repr(settings)


def test_an_explicit_index_is_not_searched(tmp_path):
    indexes = '[[index]]\nurl = "http://a.invalid"\n[[index]]\nurl = "http://b.invalid"\nexplicit = true'
    write(tmp_path / "uv.toml", indexes)
    assert IndexSettings.locate().extra_urls == ("http://a.invalid",)


def test_extra_indexes_are_searched_as_by_the_client_that_names_them(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "http://pips.invalid")
    assert IndexSettings.locate().strategy == "unsafe-best-match"
    monkeypatch.setenv("UV_INDEX", "http://uvs.invalid")
    assert IndexSettings.locate().strategy is None
    write(tmp_path / "uv.toml", 'index-strategy = "unsafe-first-match"')
    assert IndexSettings.locate().strategy == "unsafe-first-match"


def test_a_broken_settings_file_is_named(tmp_path):
    write(tmp_path / "uv.toml", "index = 3")
    with pytest.raises(UsageError, match=r"uv\.toml"):
        IndexSettings.locate()


@given(st.text(), st.text())
def test_redaction_leaves_only_the_address(user, password):
    url = f"https://{quote(user, '')}:{quote(password, '@')}@host.invalid/a@b"
    assert redact(f"cannot reach {url} today") == "cannot reach https://host.invalid/a@b today"
