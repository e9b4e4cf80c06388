"""Dependencies serve the copy's code, and a run cannot write to the user's through them."""

import sys
import sysconfig
from pathlib import Path

import pytest

from ontoref_hooks.private_copy import linked_worktree_environment, missing_dependencies

SHOW = "python -c 'import shop; print(shop.RATE)'"


def make_venv(project, folder):
    """Create an environment with a package, a script, and an editable install of src/. Return PATH for it."""
    project.sh(f"{sys.executable} -m venv --without-pip '{folder}'")
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    project.add({".gitignore": ".venv/\n", "src/shop.py": "RATE = 2\n", packages / "library/__init__.py": ""})
    project.write(packages / "shop.pth", f"{project.root}/src\n")
    launcher = f"#!/bin/sh\n'''exec' \"{folder}/bin/python\" \"$0\"\n' '''\nimport library, shop\nprint(shop.RATE)\n"
    project.write(folder / "bin/shop", launcher).chmod(0o755)
    return {"PATH": f"{folder}/bin:{project.env['PATH']}"}


@pytest.mark.parametrize("place", ["the project/.venv", "elsewhere"])
def test_an_editable_install_leads_into_the_copy(project, place):
    env = make_venv(project, project.scratch / place)
    project.write("src/added.py", "")
    project.update({"src/shop.py": "RATE = 1\n", "src/added.py": None})
    assert project.in_copy(f"shop; {SHOW}; PYTHONPATH=tests {SHOW}", env=env).split() == ["1", "1", "1"]
    assert "No module named 'added'" in project.in_copy("python -c 'import added'", env=env, status=1)


def test_a_venv_in_the_project_leads_into_the_copy_even_for_an_isolated_python(project):
    make_venv(project, project.root / ".venv")
    project.update({"src/shop.py": "RATE = 1\n"})
    assert project.in_copy(f"'{project.root}/.venv/bin/python' -Ic 'import shop; print(shop.RATE)'") == "1"


def test_python_cannot_write_to_the_project_and_the_projects_sitecustomize_still_runs(project):
    env = make_venv(project, project.root / ".venv")
    project.write("src/sitecustomize.py", "print('customized')\n")
    project.update()
    output = project.in_copy("python -c 'import library; open(library.__file__, \"w\")'", env=env, status=1)
    assert "customized" in output and "may not write to the project" in output


def test_uv_runs_but_does_not_install_into_the_shared_packages(project):
    env = make_venv(project, project.root / ".venv")
    project.write(".venv/bin/uv", '#!/bin/sh\necho "$UV_NO_SYNC $*"\n').chmod(0o755)
    project.update()
    assert project.in_copy("uv -q sync && uv run tool sync", env=env) == "1 run tool sync"
    assert "may not install" in project.in_copy("uv pip -q install shop", env=env, status=2)


def install_node_packages(project):
    project.add({".gitignore": "node_modules\n", "package.json": "{}", "core/index.js": "present"})
    project.add({"node_modules/left/index.js": "left", "node_modules/.cache/x": "", "node_modules/.state": ""})
    project.write("node_modules/.bin/show", f"#!/bin/sh\ncat '{project.root}/core/index.js'\n").chmod(0o755)
    project.sh('cd node_modules && mkdir @shop && ln -s ../../core @shop/core && ln -s "$PWD/../core" absolute')


SHOW_PACKAGES = "cd node_modules && cat left/* @shop/core/* absolute/* && .bin/show"


def test_node_packages_are_linked_and_the_projects_own_lead_into_the_copy(project):
    install_node_packages(project)
    copy = project.update({"core/index.js": "1"})
    assert (copy / "node_modules/left").is_symlink()
    assert project.in_copy(SHOW_PACKAGES) == "left111"
    project.in_copy("cd node_modules && mkdir .cache .vite && touch .cache/y .vite/y && echo x > .state && rm left")
    project.sh("rm -r node_modules/left && ln -s ../core node_modules/left")
    project.update({"core/index.js": "1"})
    assert project.in_copy(f"{SHOW_PACKAGES} && ls .cache") == "1111y"


@pytest.mark.parametrize("linked_by_hand", [False, True])
def test_the_copy_of_a_fresh_worktree_borrows_the_main_checkouts_packages(project, linked_by_hand):
    main = project.root
    install_node_packages(project)
    project.commit()
    project.sh("git worktree add -q ../fresh")
    project.use(project.scratch / "fresh")
    assert missing_dependencies(project.worktree, "core").endswith(f"Run `npm install` in {project.root}.")
    if linked_by_hand:
        (project.root / "node_modules").symlink_to(main / "node_modules")
    project.update({"core/index.js": "1"})
    assert project.in_copy(f"{SHOW_PACKAGES} && mkdir .cache && touch .cache/y") == "left111"
    project.sh("rm -f node_modules")
    project.write("node_modules/own/index.js", "")
    project.update()
    assert project.in_copy("ls node_modules") == "own"
    assert missing_dependencies(project.worktree, "core") == ""


@pytest.mark.parametrize("place", ["fresh", "the project/.worktrees/fresh"])
def test_a_fresh_worktree_runs_its_own_code_with_the_main_checkouts_python(project, place):
    env = make_venv(project, project.root / ".venv")
    project.commit()
    project.sh(f"git worktree add -q '{project.scratch / place}'")
    project.use(project.scratch / place)
    project.write("src/shop.py", "RATE = 3\n")
    assert project.sh("shop", env=linked_worktree_environment(project.worktree, env)).text == "3\n"
    project.update({"src/shop.py": "RATE = 1\n"})
    assert project.in_copy("shop; .venv/bin/shop", env=env).split() == ["1", "1"]


def test_only_neighbours_that_are_dependencies_are_linked(project):
    project.add({"../lib/Cargo.toml": "lib", "../out/x": "", "a/Cargo.toml": 'lib = { path = "../../lib" }\n'})
    project.update()
    assert project.in_copy("cat ../lib/Cargo.toml && test ! -e ../out") == "lib"


@pytest.mark.parametrize("form", ["{}", "ruff '{}/src'", "A={}:{}/b", "cc -I{}/include", "sqlite:///{}/db", "in {}."])
def test_paths_go_in_and_come_out(project, form):
    outside, inside = form.replace("{}", str(project.root)), form.replace("{}", project.copy.root)
    assert project.copy.to_copy_paths(outside) == project.copy.to_copy_paths(inside) == inside
    assert project.copy.to_user_paths(f"\x1b[31m{inside}") == f"\x1b[31m{outside}"


@pytest.mark.parametrize("form", ["{}-old/x", "{}2", "{}.git", "/mnt{}/x", "$HOME{}"])
def test_a_path_that_only_looks_like_the_projects_stays(project, form):
    text = form.format(project.root)
    assert project.copy.to_copy_paths(text) == text


def test_variables_lead_into_the_copy_and_away_from_shared_outputs(project):
    (project.scratch / "alias").symlink_to(project.root)
    project.add({".gitignore": ".tox\n", ".tox/bin/tool": "", "../home/.cargo/config.toml": 'target-dir = "/t"\n'})
    copy = project.update()
    given = {"CODE": f"{project.scratch}/alias/src", "PATH": f"{project.root}/.tox/bin", "GIT_DIR": "x"}
    env = project.copy.environment(project.env | given | {"CARGO_TARGET_DIR": "/shared"})
    assert env["CODE"] == f"{copy}/src" and "GIT_DIR" not in env
    assert env["PATH"] == f"{copy}/.tox/bin:{project.root}/.tox/bin"
    for name in ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "GOLANGCI_LINT_CACHE"):
        assert env[name].startswith(f"{project.home}/.cache/")
