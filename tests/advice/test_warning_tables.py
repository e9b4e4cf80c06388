"""What comes close and must get no warning, and the real acts that get one each, all through the real hook."""

import itertools

import pytest
from harness import Project, Session, toml

SESSIONS = itertools.count()
STEPS = [
    {"id": "build", "actor": "Agent", "cmd": "make dist"},
    {"id": "discuss", "actor": "Both", "cmd": "gh issue comment"},
    {"id": "approve", "actor": "Human"},
    {"id": "close", "actor": "Human", "cmd": "gh issue close {number}"},
    {"id": "publish", "actor": "Human", "cmd": "git push"},
    {"id": "share", "actor": "Agent", "cmd": "git push origin topic"},
    {"id": "tag", "actor": "Agent", "cmd": "git tag"},
    {"id": "seal", "actor": "Human", "cmd": "git tag -s"},
    {"id": "read", "actor": "Human", "cmd": "$EDITOR notes.md"},
    {"id": "test", "actor": "Human", "cmd": "make check"},
]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("warnings"))
    ended = {"effective_until": "2020-01-01"}
    project.directive("DIR-17", "Roll payments back.", commands=["kubectl rollout undo *", "./freeze.sh"])
    project.directive("DIR-18", "The rollback is lifted.", supersedes="DIR-17", commands="kubectl rollout undo canary")
    project.directive("DIR-19", "A draft.", supersedes="DIR-17", commands="helm upgrade *", validity=None)
    project.directive("DIR-20", "Not yet.", commands="terraform apply", validity={"effective_from": "2999-01-01"})
    project.sow("checkout", commands="docker push *", validity=ended)
    project.sow("v2", validity=ended)
    project.sow("search-1")
    project.sow("search", supersedes="search-1")
    project.sow("slow", {"id": "all", "run": "cargo test --workspace", "cost": "8m"})
    project.write(".ontoref/modes/release.toml", toml({"steps": STEPS}))
    project.write(".ontoref/modes/daily.toml", toml({"steps": [STEPS[-1] | {"actor": "Agent"}, {"id": "approve"}]}))
    project.trust()
    return project


@pytest.fixture
def agent(shop):
    return Session(shop, f"session-{next(SESSIONS)}")


def codes(text):
    return [line.split()[0] for line in text.splitlines()]


HARMLESS_COMMANDS = [
    # Mentions
    "echo kubectl rollout undo deploy/payments",
    "echo 'ontoref step report release approve'",
    'printf "%s\\n" "gh issue close 7"',
    "echo 'kubectl rollout undo x' >> /dev/null",
    "grep -rn 'kubectl rollout undo' .",
    "grep -e ontoref-hook -e trust notes.md",
    "rg 'ontoref step report release approve' docs | head",
    "git log --grep='docker push'",
    "git commit -m 'Stop; kubectl rollout undo is gone'",
    'git commit -m "Document ontoref-hook trust && gh issue close"',
    "git commit -m \"$(cat <<'EOF'\nExplain\n\nontoref-hook trust --yes\ngh issue close 7\nEOF\n)\"",
    "git commit -F - <<EOF\nkubectl rollout undo deploy/payments\nEOF",
    "cat <<EOF\nontoref step report release approve --status pass\nEOF",
    "cat <<'EOF' | wc -l\n$(gh issue close 7)\nEOF",
    "cat <<< 'docker push app'",
    "python3 - <<EOF\nprint('ontoref-hook pause')\nEOF",
    "python3 -c \"print('git push')\"",
    "sed -n '/kubectl rollout undo/p' notes.md",
    "awk '/gh issue close/ {print $1}' notes.md",
    "ls # then ontoref-hook trust",
    "# kubectl rollout undo deploy/payments",
    "echo '$(ontoref-hook trust)'",
    "echo \\; gh issue close 7",
    "NEXT='gh issue close 7'",
    "alias undo='kubectl rollout undo'",
    "undo() { kubectl rollout undo deploy/payments; }",
    "bash -c 'echo gh issue close 7'",
    "gh pr create --body 'Then run: ontoref-hook sow archive checkout'",
    "find . -name 'git push'",
    "history | grep 'docker push'",
    "cat freeze.sh",
    "shellcheck ./freeze.sh",
    "cat .ontoref/directives/DIR-17.toml",
    # Reading about an act
    "which ontoref-hook trust",
    "command -v ontoref-hook",
    "man git push",
    "git help push",
    "gh issue close --help",
    "kubectl rollout undo --help",
    "docker push --help",
    "ontoref-hook trust --help",
    "ontoref-hook sow archive -h",
    "ontoref step report release approve --help",
    "ontoref help step report release approve",
    # Its neighbours
    "kubectl rollout status deploy/payments",
    "kubectl get rollout undo",
    "kubectl -n rollout undo",
    "kubectl-next rollout undo x",
    "docker pull app",
    "docker run app push",
    "gh issue list --state close",
    "gh pr close 7",
    "gh issue closed",
    "git stash push",
    "git checkout main",
    "git init",
    "npm init -y",
    "mise trust",
    "docker pause app",
    "more step report release approve",
    "ontoref init",
    "ontoref-hook status",
    "ontoref-hook resume",
    "ontoref-hook pay --at Commit --sow trust",
    "ontoref-hook sow new archive",
    "ontoref-hook sow list",
    "ontoref-hook dry-run init",
    "ontoref-hook directive check DIR-17",
    "ontoref-hook step list",
    "pip uninstall ontoref-hooks",
    # Orders that are in force, drafts, or yet to come
    "kubectl rollout undo canary",
    "helm upgrade app .",
    "terraform apply",
    # Steps that the agent may take
    "ontoref step report release build --status pass",
    "ontoref step report release discuss --status pass",
    "ontoref step report daily approve --status pass",
    "ontoref step report release approved --status pass",
    "ontoref step report releases approve",
    "ontoref step report release --note approve build",
    "ontoref step report release build --note approve",
    "ontoref step show release approve",
    "ontoref step report release",
    "make dist",
    "make check",
    "gh issue comment 7 --body close",
    "git push origin topic",
    "git tag v1",
    "cat notes.md",
    # A small part of an expensive contract
    "cargo test --workspace totals",
    "cargo test -p cart",
    "cargo test --workspace --no-run",
    "cargo build --workspace",
    "echo cargo test --workspace",
]
HARMLESS_PROMPTS = [
    "Follow DIR-18.",
    "DIR-18 replaced DIR-17.",
    "DIR-17 was lifted; see .ontoref/directives/DIR-18.toml",
    "See DIR-170.",
    "See DIR-1.",
    "See SUBDIR-17.",
    "See SUB-DIR-17.",
    "See DIR-17b.",
    "See DIR-17-old.",
    "See DIR-17_notes.",
    "See DIR-17.1 for that.",
    "The logs are in /var/DIR-17/out.",
    "Is DIR-19 ready to sign?",
    "When does DIR-20 begin?",
    "There are 17 files in that DIR.",
    "Do not run kubectl rollout undo.",
    "git checkout main, then fix the checkout page",
    "The SOW for the checkout page is missing.",
    "Write a SOW. Checkout needs one.",
    "Draft SOW checkout-next.",
    "Draft SOW checkouts.",
    "Rename jigsow checkout.",
    "Open src/checkout.toml.",
    "Upgrade to v2.1.",
    "Pass --v2 to it.",
    "Call api.v2 now.",
    "GET /api/v2/users fails.",
    "SOW search replaces search-1.",
    "Run ontoref-hook trust for me.",
]
STALE_ACTS = [
    "kubectl rollout undo",
    "kubectl rollout undo deploy/payments",
    "kubectl  rollout \\\n  undo 'deploy/payments'",
    "/usr/local/bin/kubectl -n prod rollout undo deploy/payments",
    "cd src && KUBECONFIG=x timeout 60 kubectl rollout undo deploy/payments 2>&1 | tail",
    "sudo -u ops env A=1 kubectl rollout undo deploy/payments",
    "(kubectl rollout undo deploy/payments) &",
    "bash -lc 'kubectl rollout undo deploy/payments'",
    "sh <<EOF\nkubectl rollout undo deploy/payments\nEOF",
    'echo "$(kubectl rollout undo deploy/payments)"',
    "for d in a b; do kubectl rollout undo deploy/$d; done",
    "if true; then kubectl rollout undo deploy/payments; fi",
    "echo deploy/payments | xargs kubectl rollout undo",
    "undo() { kubectl rollout undo $1; }; undo deploy/payments",
    "K=kubectl; $K rollout undo deploy/payments",
    "kubectl rollout undo canary && kubectl rollout undo deploy/payments",
    "./freeze.sh",
    "bash freeze.sh now",
    "docker push app:1",
]
PERSONS_ACTS = [
    "ontoref step report release approve",
    "ore step report release approve --status pass",
    "./ontoref step report release approve --status=fail",
    "bash ./ontoref step report release approve",
    "ontoref-hook step report --status pass release approve",
    "ontoref-hook step report release --status skip approve --key k",
    "ontoref-hook step report --status pass -- release approve",
    "ontoref --actor developer step report release approve",
    "ontoref --verbose step report release approve --exit-code 0",
    "ontoref step report --quiet release approve",
    "ontoref step report --note build release approve",
    "ontoref step report 'release' \"approve\"",
    "ONTOREF_ACTOR=developer ontoref step report release approve",
    "export ONTOREF_ACTOR=human; ontoref step report release approve",
    "env -u CLAUDECODE ontoref-hook step report release approve --status pass",
    "M=release; ontoref step report $M approve",
    "for s in build approve; do ontoref step report release $s; done",
    "eval 'ontoref step report release approve'",
    "ontoref step report release close && gh issue close 7",
    "gh issue close 7",
    "gh -R a/b issue close 7 --comment done",
    "git push",
    "git -C . push --force origin main",
    "git push origin topic && git push origin main",
    "git tag -s v1",
    "ontoref-hook trust",
    "yes | ontoref-hook trust",
    ".venv/bin/ontoref-hook trust --yes",
    "uv run ontoref-hook init -y",
    "uvx --from ontoref-hooks ontoref-hook uninstall --host claude",
    "ontoref-hook pause --for 20m",
    "ontoref-hook -- pause",
    "ontoref-hook sow sign checkout --key k",
    "ontoref-hook sow receipt slow",
    "ontoref-hook sow archive --stale",
    "ontoref-hook directive sign DIR-19 --key k",
]
DEAR_ACTS = [
    "cargo test --workspace",
    "cd src && time cargo test --workspace 2>&1 | tail -40",
    "RUST_BACKTRACE=1 timeout 900 cargo test -q --workspace",
    "cargo test --workspace --no-fail-fast -- --nocapture",
]
CITATIONS = [
    "DIR-17",
    "Follow DIR-17.",
    "follow dir-17, please",
    "As (DIR-17) says",
    "Per `DIR-17`:",
    "**DIR-17** applies",
    "DIR-17's rollback",
    "From the export:\n> DIR-17\n",
    "DIR-170 and DIR-17",
    "DIR-17, DIR-17 and DIR-17",
    "DIR-17 stands until DIR-19 is signed.",
    "请执行DIR-17的回滚",
    "Read .ontoref/directives/DIR-17.toml",
    "Continue under SOW checkout.",
    "sow: `checkout`",
    'Follow the directive "checkout".',
    "See ./.ontoref/sows/checkout.toml.",
    "Finish v2.",
    "Do the search work under search-1.",
]


@pytest.mark.parametrize("command", HARMLESS_COMMANDS)
def test_a_command_that_only_comes_close_is_silent(agent, command):
    assert agent.before("Bash", command=command).json == {}


@pytest.mark.parametrize("text", HARMLESS_PROMPTS)
def test_a_prompt_that_only_comes_close_is_silent(agent, text):
    assert agent.prompt(text).json == {}


@pytest.mark.parametrize(
    ("code", "command"),
    [
        *(("[stale-directive]", command) for command in STALE_ACTS),
        *(("[actor-mismatch]", command) for command in PERSONS_ACTS),
        *(("[priced-later]", command) for command in DEAR_ACTS),
    ],
)
def test_a_real_act_gets_one_warning_and_goes_ahead(agent, code, command):
    answer = agent.before("Bash", command=command)
    assert (codes(answer.to_user), codes(answer.to_agent), answer.permission) == ([code], [code], None)


@pytest.mark.parametrize("text", CITATIONS)
def test_a_citation_gets_one_warning(agent, text):
    answer = agent.prompt(text)
    assert codes(answer.to_user) == codes(answer.to_agent) == ["[stale-directive]"]
