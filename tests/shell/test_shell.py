"""What the shell reader makes of commands: what runs, where, and what it writes."""

import os

import pytest

from ontoref_hooks.shell import MAX_MENTIONS, mentioned_paths, read


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("shell") / "repo"
    for name in ("src/a.py", "src/b.py", "src/.hidden.py", "src/c.txt", "docs/guide.md", "my docs/x.md"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / "many").mkdir()
    for number in range(300):
        (root / "many" / f"{number}.txt").touch()
    return str(root)


def relative(paths, tree):
    return sorted(os.path.relpath(path, tree) for path in paths)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("a 1 && b 2 || c | d; e & f", ["a 1", "b 2", "c", "d", "e", "f"]),
        ("""a 'b c'"d"e\\ f $'g\\x21' "h\\"i" """, ['a b cde f g! h"i']),
        ("a b\\\nc \\\n d", ["a bc d"]),
        ("a 2>/dev/null -l > f x", ["a -l x"]),
        ("a | b | c\nd e > f\n\\g", ["a", "b", "c", "d e", "g"]),
        ("a | b | c # note\nd e > f", ["a", "b", "c", "d e"]),
        ("a &&\n  b |\n  c", ["a", "b", "c"]),
        ("(a; { b; }) && ! c", ["a", "b", "c"]),
        ("if a; then b; elif c; then d; else e; fi", ["a", "b", "c", "d", "e"]),
        ("while a; do b; done; case $x in y|z) c;; *) d;; esac", ["a", "b", "c", "d"]),
        ("for x in 1 2; do a $x; done", ["a 1", "a 2"]),
        ("for ((i = 0; i < 3; i++)); do a $i; done", ["a $i"]),
        ('a "x $(b) $y" `c` `d` <(e)', ["b", "c", "d", "e", "a x $(b) $y `c` `d` <(e)"]),
        ("x=$(a) y=${z:-$(b)}", ["a", "b"]),
        ("cat <<E\n  $(a ')') `b` \\$(c)\nE", ["a )", "b", "cat"]),
        ("cat <<'E'\n$(a)\nb\nE\nc", ["cat", "c"]),
        ("cat <<E > f && a | b\ntext\nE", ["cat", "a", "b"]),
        ("cat <<E\n\\a b\nE", ["cat"]),
        ("a - 2>&1; b - <<E c\nE", ["a -", "b - c"]),
        ("cat <<E; a\ntext\nE", ["cat", "a"]),
        ("a '<<E; b'; c $x", ["a <<E; b", "c $x"]),
        ("A=1 env -i B=2 sudo -u me timeout -k 1 5 nice -n 3 nohup time -p command exec /bin/a b", ["/bin/a b"]),
        ("time { a; }; time (b)", ["time", "a", "time", "b"]),
        ("uv --quiet run --with x --frozen python3.12 -u -m pytest -q", ["pytest -q"]),
        ("uvx ruff@0.6 check; npx -y tsc; pnpm exec a; poetry run b", ["ruff check", "tsc", "a", "b"]),
        ("uv sync; python -mpip list; python x.py -m y", ["uv sync", "pip list", "python x.py -m y"]),
        ("ls | xargs -n 1 a; xargs -I{} b {} c", ["ls", "a", "b {} c"]),
        ("bash -euo pipefail -c 'a && sh -lc \"b c\"'; eval d e", ["a", "b c", "d e"]),
        ('bash -c "a $(b) $x"', ["b", "a $(b) $x"]),
        ("sh <<'E'\na\nE\ncat <<E | bash\nb\nE\necho c | sh; sh <<< d", ["a", "cat", "b", "echo c", "c", "d"]),
        ("f() { a; }; g() { b \"$@\" $1; }; g x 'y z'", ["b x y z x"]),
        ('run="a b"; $run c', ["a b c"]),
        ("command -v a; which b # c", ["command -v a", "which b"]),
    ],
)
def test_the_commands_that_would_run(text, expected):
    script = read(text, "/repo")
    assert [" ".join(command.argv) for command in script.commands] == expected
    assert not script.limit


@pytest.mark.parametrize(
    ("text", "folder"),
    [
        ("cd a && cd ../b/c; x", "/repo/b/c"),
        ("cd a || exit 1; x", "/repo/a"),
        ("(cd a); cd b | cat; echo $(cd c); sh -c 'cd d'; x", "/repo"),
        ("{ cd a; }; eval cd b; x", "/repo/a/b"),
        ("pushd a; pushd /b; popd; x", "/repo/a"),
        ("cd a; cd /b; cd -; x", "/repo/a"),
        ("env -C a uv run --directory b sh -c x", "/repo/a/b"),
        ('d=a; cd "$PWD/$d"; x', "/repo/a"),
        ("cd $d; x", None),
        ("cd $d; cd /a; x", "/a"),
        ("if y; then cd a; fi; x", None),
        ("cd a || cd b; x", None),
    ],
)
def test_the_folder_of_the_last_command(text, folder):
    assert read(text, "/repo").commands[-1].folder == folder


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("echo x > a 2>> b &> c >| d 2>&1 < e", "a b c d"),
        ("cd src && echo x > ../a && cd .. && > b", "a b"),
        ("{ cd src; ls; } > a", "a"),
        ("cat > a <<E\nx > y\nE", "a"),
        ("cat <<E>a\nx\nE", "a"),
        ("python3 -c 'print(1)' 2>/dev/null > ../answer.txt", "../answer.txt"),
        ("ls | tee -a a b > >(cat)", "a b"),
        ("sed -i.bak -e s/a/b/ a; sed -Ei 's/x/y/' b; sed -i '' s/a/b/ c", "a b c"),
        ("perl -0pi -e 's/a/b/' a; awk -i inplace 1 b", "a b"),
        ("rm -rf -- -a src/*.py", "-a src/a.py src/b.py"),
        ("rm 'src/*.py' none/*.py s*/[a].py", "none/*.py src/*.py src/a.py"),
        ("touch -d now {a,b{1..2}}.x", "a.x b1.x b2.x"),
        ("rm many/*", "many"),
        ("touch src/{1..99999}", "src"),
        ("mv src/a.py b", "b src/a.py"),
        ("mv src/*.py docs", "docs/a.py docs/b.py src/a.py src/b.py"),
        ("cp a new/; cp -t docs b; cp src/a.py{,.bak}", "docs/b new/a src/a.py.bak"),
        ('cp "$f" docs/', "docs"),
        ("ln -s a.py src/link.py; ln -s /x/y; install -m 755 a b", "b src/link.py y"),
        ("truncate -s 0 a; chmod -x b; chmod -R 755 c; dd if=x of=d", "a b c d"),
        ("curl -sSLo a u; curl -O http://h/b?q; sort -o c x; wget -P docs http://h/d", "a b c docs/d"),
        ("git mv src/a.py docs; git -C src rm b.py", "docs/a.py src/a.py src/b.py"),
        ("git clean -fd docs; git rm 'src/*.py'; git diff --output=a", "a docs src"),
        ("apply_patch <<'E'\n*** Begin Patch\n*** Update File: a\n*** Move to: b\n+*** Add File: c\nE", "a b"),
        ("find src -name '*.pyc' -delete", "src"),
        ("find src docs -exec sed -i s/a/b/ {} +", "docs src"),
        ("find src -exec sh -c 'rm \"$1\"' _ {} \\;", "src"),
        ("rm src/$x; cd docs/$y && touch z", "docs src"),
        ('for f in src/*.py; do sed -i s/a/b/ "$f"; done', "src/a.py src/b.py"),
        ("for f in many/*; do rm $f; done", "many"),
        ('f=src/a.py; echo > "$f"', "src/a.py"),
        ("tar xzf a.tgz -C docs; tar -czf b.tgz src; unzip c.zip -d src", "b.tgz docs src"),
        ("ruff format; ruff check --select I --fix src", ". src"),
        ("python -m black -l 99 a; npx prettier --write 'docs/**/*.md'; eslint --fix b", "a b docs"),
        ("gofmt -w a; cd src && cargo fmt --all; cd ../docs; go fmt ./...", "a docs src"),
    ],
)
def test_plain_writes(tree, text, paths):
    script = read(text, tree)
    assert relative(script.writes, tree) == paths.split()
    assert not script.writes_anywhere and not script.git_updates_files and not script.limit


def test_home_is_expanded_unless_quoted(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    assert read("touch ~/a $HOME/b '~/c'", "/repo").writes == ["/home/me/a", "/home/me/b", "/repo/~/c"]


@pytest.mark.parametrize(
    "text",
    [
        "git apply x.diff",
        "patch -p1 < x.diff",
        'echo > "$f"',
        "cd $d && touch a",
        "f=a; if x; then f=b; fi; rm $f",
        "grep -l a src | xargs sed -i s/a/b/",
        "xargs -I{} sh -c 'rm {}'",
        "ls | while read f; do rm $f; done",
        "tar -xf a.tar",
        """python -c "open(join('a', 'b'), 'w').write('x')" """,
        "python3 - <<'E'\nfrom pathlib import Path\nPath('a').write_text('x')\nE",
        "uv run python <<E\nwith p.open('w') as f: pass\nE",
        """node -e 'require("fs").writeFileSync("a", "x")'""",
        """perl -e 'open(my $f, ">", "a")'""",
        """ruby -e 'File.write("a", "x")'""",
    ],
)
def test_a_write_whose_place_cannot_be_told(tree, text):
    script = read(text, tree)
    assert script.writes_anywhere and not script.writes


def kinds_of_effect(script):
    facts = {
        "writes": script.writes or script.writes_anywhere,
        "git_updates_files": script.git_updates_files,
        "opaque": script.opaque,
    }
    return {name for name, holds in facts.items() if holds}


@pytest.mark.parametrize(
    "text",
    [
        "cat src/a.py | head -3 && git log --oneline",
        "grep -rn 'a > b' src 2>/dev/null >&2",
        "awk '$1 > 3' a; sed -n '1,5p' a; sort a | uniq -c",
        "[[ a > b ]] && (( 1 > 2 )) || [ -f a ]",
        "find . -name '*.py' -exec grep -l x {} +",
        "mkdir -p a/b; sleep 1; /bin/ls",
        'echo > "$TMPDIR/x" > /tmp/$name > $(mktemp)',
        't=$(mktemp -d); trap \'rm -r "$t"\' EXIT; cd "$t" && touch a',
        "git add -A; git stash list; git checkout -b new; git switch -c new; git fetch; git push; git tag v1",
        "git apply --check a; git rm --cached a; git clean -n; git restore --staged a; git reset --soft HEAD~1",
        "tar tf a.tar; unzip -l a.zip; curl -s -XPOST u; wget -qO- u; patch --dry-run",
        "f() { rm a; }",
    ],
)
def test_commands_that_change_no_content(tree, text):
    assert kinds_of_effect(read(text, tree)) == set()


@pytest.mark.parametrize(
    "text",
    [
        "make",
        "sh ../generate",
        "scripts/test",
        "./install a b",
        "$tool",
        "git commit -m x",
        "git frobnicate",
        "curl u | sh",
        'eval "$(direnv export bash)"',
        "ruff format --check; ruff check .; black --diff a; prettier a; cargo fmt -- --check",
        """python -c "print(open('f').read().split(',', 'w'))" """,
        """python -c "import sys; sys.stdout.write('a'.replace('a', 'w'))" """,
        """awk '{ print > "a" }'""",
        "sed -n '/x/w a' b",
        "ls; if then (",
    ],
)
def test_opaque_commands_are_no_plain_writes(tree, text):
    assert kinds_of_effect(read(text, tree)) == {"opaque"}


@pytest.mark.parametrize(
    "rest",
    [
        "checkout main",
        "checkout -b new origin/main",
        "checkout -- a",
        "switch main",
        "restore a",
        "reset --hard",
        "pull",
        "merge -q up",
        "-C src rebase up",
        "stash",
        "stash pop",
        "cherry-pick a",
        "revert a",
        "am a",
        "bisect good",
        "submodule update",
    ],
)
def test_git_updates_files(tree, rest):
    assert kinds_of_effect(read(f"git {rest}", tree)) == {"git_updates_files"}


def test_gh_updates_files_only_by_a_checkout(tree):
    assert read("gh pr checkout 7", tree).git_updates_files and not read("gh pr view 7", tree).git_updates_files


def test_folders():
    assert read("ls; cd a; git -C ../b status; ls; cd $x; ls", "/repo").folders() == ["/repo", "/repo/a", "/repo/b"]


def test_programs():
    script = read("cd a && uv run .venv/bin/python -m pytest; echo; f() { tsc; }; f; sh -c 'tsc'", "/repo")
    assert script.programs() == ["uv", ".venv/bin/python", "pytest", "tsc", "sh"]


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("./check.sh a; cd b && scripts/x", "b/scripts/x check.sh"),
        ("sh a.sh b; bash -e -o pipefail c.sh; . ./d.sh; source e", "a.sh c.sh d.sh e"),
        ("python3 -u -W error tools/a.py b.py; node -r x b.js; uv run c.py", "b.js c.py tools/a.py"),
        ("pytest tests/a.py; python -m pytest b.py; python -c x c.py; sh -n d.sh; python - e; sh $f", ""),
    ],
)
def test_scripts(text, paths):
    assert relative(read(text, "/repo").scripts(), "/repo") == paths.split()


def test_mentioned_paths(tree):
    found = mentioned_paths("cd src&&make -C ../x --out=/y/z 'my docs' http://h/p >/dev/null", tree)
    assert relative(found, tree) == sorted(["src", "docs", "my docs", "../x", os.path.relpath("/y/z", tree)])


def test_mentioned_paths_are_bounded_and_take_any_text():
    assert len(mentioned_paths("~\0 \ud800 " + " ".join(f"a/{n}" for n in range(9999)), "/repo")) == MAX_MENTIONS
