"""Run a real agent client against a scripted model, with loopback as its only network.

    echo '[{"write": "src/a.py", "text": "BUG"}, {"say": "Done."}, {"shell": "git checkout src"}]' |
        python tests/e2e/drive.py claude PROJECT [--path DIR] [--home DIR] [--bare] [-- CLIENT ARGUMENTS]

The client gets a network namespace of its own, an empty environment, a scratch home and a dummy key. No test starts
one in any other way. The steps are described in models.py. It prints one JSON object: `exit`, `printed` (by the
client), `requests` (what the model was sent, each as text) and `answers` (each one's model and usage).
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
PROGRAMS = {
    "claude": "@anthropic-ai/claude-code-linux-*/claude",
    "codex": ".bin/codex",
    "gemini": ".bin/gemini",
    "copilot": "@github/copilot-linux-*/copilot",
    "qwen": ".bin/qwen",
    "opencode": "opencode-linux-*/bin/opencode",
}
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
QWEN_SETTINGS = GEMINI_SETTINGS | {
    "security": {"auth": {"selectedType": "openai"}},
    "memory": {"enableManagedAutoMemory": False},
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


def add_to(file, settings):
    """The file may hold the hooks of the user scope."""
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | settings))


def configure(host, home, project, url):
    """Write the client's own settings. Return the arguments for one prompt, and the environment."""
    if host == "claude":
        arguments = ["-p", "go", "--output-format", "stream-json", "--verbose", "--allowedTools", "Write,Edit,Bash"]
        return arguments, {
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
    if host == "opencode":
        options = {"baseURL": f"{url}/v1", "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"mock": {}}}
        config = {"provider": {"mock": provider}, "model": "mock/mock", "autoupdate": False, "share": "disabled"}
        return ["run", "go"], {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "npm_config_offline": "true",
        }
    (home / f".{host}").mkdir(exist_ok=True)
    if host == "codex":
        (home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=url, project=json.dumps(project)))
        # Codex's documented flag for automation that runs its own hooks.
        return ["exec", "-s", "workspace-write", "--dangerously-bypass-hook-trust", "go"], {"MOCK_KEY": "dummy"}
    if host == "copilot":
        (home / ".copilot/config.json").write_text(json.dumps({"trustedFolders": [project]}))
        return ["-p", "go", "--allow-all-tools", "--no-auto-update"], {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": "mock",
        }
    if host == "qwen":
        add_to(home / ".qwen/settings.json", QWEN_SETTINGS)
        return ["--approval-mode", "yolo", "-p", "go"], {
            "OPENAI_API_KEY": "dummy",
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_MODEL": "mock",
        }
    add_to(home / ".gemini/settings.json", GEMINI_SETTINGS)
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
        env |= {"HOME": str(home), "TMPDIR": temporary, "XDG_RUNTIME_DIR": temporary}  # the resident ends with it
        path = os.pathsep.join([*options.path, str(MODULES.parent / "node/bin"), "/usr/bin", "/bin"])
        done = subprocess.run(
            [program(options.host), *([] if options.bare else prompt), *extra],
            cwd=options.project,
            env=env | {"PATH": path, "SHELL": "/bin/bash", "LANG": "C.UTF-8"},
            timeout=150,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    result = {"exit": done.returncode, "printed": done.stdout, "requests": model.requests, "answers": model.answers}
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    main()
