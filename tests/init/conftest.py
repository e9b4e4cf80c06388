import pytest
from sample_projects import NODE_TOOLS, Sample


@pytest.fixture
def sample(tmp_path):
    return Sample(tmp_path)


@pytest.fixture
def python(sample):
    sample.install("python ruff mypy pyright flake8 black isort pytest", ".venv/bin")
    sample.install("make just grep")
    sample.write({"src/app/__init__.py": ""})
    return sample


@pytest.fixture
def node(sample):
    sample.install("node npm")
    sample.install(NODE_TOOLS, "node_modules/.bin")
    sample.write({"src/a.ts": ""})
    return sample
