import pytest
from docs.following import follow
from docs.pages import TUTORIALS


@pytest.mark.parametrize("pages", TUTORIALS, ids=lambda pages: pages[0])
def test_it_works_word_for_word(pages, tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.org")
    folder = tmp_path
    for page in pages:
        folder = follow(page, folder)
