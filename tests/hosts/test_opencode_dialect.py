"""What OpenCode's plugin sends. tests/e2e has the real client load it."""

from payloads import call

from ontoref_hooks import hosts
from ontoref_hooks.hosts import settings

HOST = hosts.named("opencode")


def test_an_edit_a_patch_and_a_command_are_read():
    assert call(HOST, "write", {"filePath": "a.py"}).paths == ["/no/such/a.py"]
    assert call(HOST, "apply_patch", {"patchText": "*** Delete File: a.py\n"}).paths == ["/no/such/a.py"]
    assert call(HOST, "bash", {"command": "ls", "workdir": "sub"}).cwd == "/no/such/sub"


def test_a_plugin_of_another_version_is_replaced_whole(tmp_path):
    file = tmp_path / "plugin.js"
    wanted = settings.with_ours(HOST, {}, settings.entries(HOST, by_name=True, every_tool=False))
    settings.write(HOST, str(file), wanted)
    plugin = file.read_text()
    file.write_text(plugin.replace("export const", "export let"))
    assert settings.read(HOST, str(file)) == wanted
    assert settings.write(HOST, str(file), wanted) and file.read_text() == plugin
