"""Run a real agent client against a scripted model, with loopback as its only network.

    echo '[{"write": "src/a.py", "text": "BUG"}, {"say": "Done."}, {"shell": "git checkout src"}]' |
        python tests/e2e/drive.py claude PROJECT [--path DIR] [--home DIR] [--bare] [-- CLIENT ARGUMENTS]

The client gets a network namespace of its own, an empty environment, a scratch home and a dummy key. No test starts
one in any other way. The steps are described in models.py. It prints one JSON object: `exit`, `printed` (by the
client) and `requests` (what the model was sent, each as text).
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from models import Model

MODULES = Path(__file__).resolve().parents[2] / "build/clients/node_modules"
PROGRAMS = {"claude": "@anthropic-ai/claude-code-linux-*/claude", "codex": ".bin/codex", "gemini": ".bin/gemini"}
CODEX_CONFIG = """model = "gpt-5.5"
model_provider = "mock"
check_for_update_on_startup = false
model_providers.mock = {{ name = "mock", base_url = "{url}/v1", env_key = "MOCK_KEY", wire_api = "responses" }}
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", metrics_exporter = "none" }}
features = {{ daemon_auto_start = false, plugins = false }}
projects.{project}.trust_level = "trusted"
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def isolate():
    if not os.environ.get("DRIVE_ISOLATED"):
        unshare = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
        env = {"DRIVE_ISOLATED": "1", "PATH": os.environ["PATH"]}
        os.execvpe("unshare", [*unshare, sys.executable, "-B", *sys.argv], env)
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("refusing to run: this network namespace has more than loopback")
    subprocess.run([shutil.which("ip", path="/usr/sbin:/sbin:/usr/bin:/bin"), "link", "set", "lo", "up"], check=True)


def program(host):
    found = sorted(MODULES.glob(PROGRAMS[host]))
    return found[0] if found else sys.exit(f"{host} is not installed; run tests/e2e/prepare.sh")


def configure(host, home, project, url):
    """Write the client's own settings. Return the arguments for one prompt, and the environment."""
    if host == "claude":
        arguments = ["-p", "go", "--output-format", "stream-json", "--verbose", "--allowedTools", "Write,Edit,Bash"]
        return arguments, {
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
    (home / f".{host}").mkdir(exist_ok=True)
    if host == "codex":
        (home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=url, project=json.dumps(project)))
        # Codex's documented flag for automation that runs its own hooks.
        return ["exec", "-s", "workspace-write", "--dangerously-bypass-hook-trust", "go"], {"MOCK_KEY": "dummy"}
    settings = home / ".gemini/settings.json"  # it holds the hooks of the user scope too
    settings.write_text(json.dumps((json.loads(settings.read_text()) if settings.exists() else {}) | GEMINI_SETTINGS))
    return ["-m", "gemini-2.5-flash", "--approval-mode", "yolo", "-p", "go"], {
        "GEMINI_API_KEY": "dummy",
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    }


def scratch_folder(path):
    folder = Path(path).resolve()
    if folder == Path.home().resolve():
        raise argparse.ArgumentTypeError("that is the real home folder")
    return folder


def main():
    isolate()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("host", choices=PROGRAMS)
    parser.add_argument("project", type=os.path.realpath)
    parser.add_argument("--path", action="append", default=[], help="a folder for the client's PATH")
    parser.add_argument("--home", type=scratch_folder, help="a scratch home that outlasts the run")
    parser.add_argument("--bare", action="store_true", help="send no prompt, as for `plugin validate`")
    cut = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options, extra = parser.parse_args(sys.argv[1:cut]), sys.argv[cut + 1 :]
    model = Model(options.host, json.load(sys.stdin))
    threading.Thread(target=model.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        home = options.home or Path(temporary)
        prompt, env = configure(options.host, home, options.project, f"http://127.0.0.1:{model.server_port}")
        path = os.pathsep.join([*options.path, os.path.dirname(shutil.which("node")), "/usr/bin", "/bin"])
        done = subprocess.run(
            [program(options.host), *([] if options.bare else prompt), *extra],
            cwd=options.project,
            env=env | {"HOME": str(home), "TMPDIR": temporary, "PATH": path, "SHELL": "/bin/bash", "LANG": "C.UTF-8"},
            timeout=150,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    json.dump({"exit": done.returncode, "printed": done.stdout, "requests": model.requests}, sys.stdout)


if __name__ == "__main__":
    main()
