import pytest
from copies import CopiedProject


@pytest.fixture
def project(tmp_path, monkeypatch):
    return CopiedProject(tmp_path, monkeypatch)
