"""A release's samples never change, and its public names never go."""

import hashlib

import pytest
from frozen import RELEASES, lost, outline
from names import LISTS

# Never change one of these. If a sample fails, it is CAKE that has broken its promise.
DIGESTS = {"0.1": "7f8249414b3f53119caff3f2e292e3fa5881f94e1211da960bfd19e778c981e3"}


def test_the_samples_are_as_they_were_released():
    assert [release.name for release in RELEASES] == list(DIGESTS)
    for release in RELEASES:
        listed = (release / "SHA256SUMS").read_bytes()
        assert hashlib.sha256(listed).hexdigest() == DIGESTS[release.name]
        files = (p for p in release.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
        found = {
            f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(release)}"
            for path in files
            if path.name != "SHA256SUMS"
        }
        assert found == set(listed.decode().splitlines())


@pytest.mark.parametrize("kind", LISTS)
def test_names_are_only_added(kind):
    promised = {n for r in RELEASES for n in (r / f"names/{kind}.txt").read_text().splitlines()}
    assert promised
    assert sorted(promised - set(LISTS[kind]())) == []


def test_a_lost_key_or_another_type_is_noticed():
    promised = outline({"rows": [{"a": 1, "b": 2}, {"a": 1.5}], "note": None, "good": True})
    assert lost(promised, {"rows": [{"a": 3, "new": 4}], "note": "", "good": False}) == []
    assert lost(promised, {"rows": [{"b": 3}], "good": 1}) == [".note", ".rows[].a", ".good"]
