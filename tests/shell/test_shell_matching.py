"""Which commands a line of the terms matches."""

import pytest

from ontoref_hooks.shell import matches, read


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("docker push *", "docker push"),
        ("docker push *", "cd src && sudo /usr/bin/docker --context c push app:1 | tail"),
        ("docker push *", 'echo "$(bash -c "docker push x")"'),
        ("sudo docker push *", "docker push x"),
        ("docker compose up", "docker compose -f a.yml up -d"),
        ("kubectl rollout undo *", "kubectl -n prod rollout undo x"),
        ("kubectl rollout undo *", "kubectl rollout --namespace=prod undo x"),
        ("kubectl * --force", "kubectl delete pod x --force"),
        ("kubectl -n prod delete", "kubectl --context c -n prod delete x"),
        ("gh issue close", "gh issue close 7"),
        ("git push", "git -C . --no-pager push"),
        ("./deploy.sh prod*", "scripts/deploy.sh production"),
        ("./deploy.sh prod*", "bash -e deploy.sh prod"),
        ("python tools/ship.py", "uv run python3 tools/ship.py now"),
        ("deploy-* v?", "deploy-web v2"),
        ("make release", "make -j 4 V=1 release"),
        ("make release", "make -j release"),
        ("cargo test", "cargo +nightly test --workspace 2>&1 | tail"),
        ("uv run pytest", "python -m pytest -q"),
        ("npx *", "npx tsc"),
        ("cd web && npm test", "npm test"),
        ("make a && make b", "make b; make a"),
    ],
)
def test_a_command_matches(pattern, text):
    assert matches(read(text, "/repo"), pattern)


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("docker push *", "docker pushx"),
        ("docker push *", "docker --context push ps"),
        ("docker push *", "docker --help push"),
        ("docker push *", "echo docker push x; grep 'docker push' a # docker push"),
        ("docker push *", "cat <<E\ndocker push x\nE"),
        ("docker push *", "f() { docker push x; }"),
        ("docker *", "command -v docker; which docker"),
        ("git push", "git commit -m push"),
        ("git push", "git commit -m 'a; git push'"),
        ("git push", "git stash push"),
        ("git push", "git log --grep push"),
        ("git push", "git"),
        ("./deploy.sh prod*", "./deploy.sh staging prod"),
        ("./deploy.sh prod*", "cat deploy.sh prod"),
        ("deploy-* v?", "deploy-web v22"),
        ("make release", "make -n release"),
        ("make release", "make -C release"),
        ("sudo *", "su"),
        ("python *", "py"),
        ("cd web && npm test", "cd web"),
        ("make a && make b", "make a"),
        ("", "ls"),
        ("# ls", "ls"),
    ],
)
def test_what_only_comes_close_does_not_match(pattern, text):
    assert not matches(read(text, "/repo"), pattern)
