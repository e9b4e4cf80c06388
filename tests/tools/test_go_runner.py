"""The real `go test`, behind make. tests/tools/prepare.sh installs it."""

import re

import pytest
from compiled_projects import TOOLS, Project, failures, statuses


def go_file(package, code, *imports):
    return f"package {package}\n" + "".join(f'import "{name}"\n' for name in imports) + code + "\n"


def a_test(name, wrong):
    case = f'func(t *testing.T) {{ if {wrong} {{ t.Fatal("wrong") }} }}'
    return f'func {name}(t *testing.T) {{ t.Run("case", {case}) }}\n'


FILES = {
    "go.mod": "module example.invalid/shop\n\ngo 1.22\n",
    "Makefile": "test:\n\tgo test -tags shop -vet=off -coverprofile ../cover.out ./... -timeout 1m\n",
    "rate/rate.go": go_file("rate", "const Rate = 2"),
    "total.go": go_file("shop", "func Total(n int) int { return n * rate.Rate }", "example.invalid/shop/rate"),
    "total_test.go": "//go:build shop\n\n" + go_file("shop", a_test("TestTotal", "Total(2) != 4"), "testing"),
    "label/label.go": go_file("label", 'func Label() string { return "a" }'),
    "label/label_test.go": go_file(
        "label", a_test("TestLabel", 'Label() != "a"') + a_test("TestLast", "false"), "testing"
    ),
}
TOTAL, LABEL, LAST = ".::TestTotal", "label::TestLabel", "label::TestLast"
ENV = {"PATH": f"{TOOLS}/languages/bin:/usr/bin:/bin", "GOCACHE": str(TOOLS / "go-cache"), "GOPROXY": "off"}


@pytest.fixture
def shop(tmp_path):
    return Project(tmp_path, "go", "make test", FILES, ENV)


def label_tests(shop, code, *imports):
    shop.write("label/label_test.go", go_file("label", code, "testing", *imports))
    shop.run = "go test -vet=off ./label"


def test_a_bug_is_found_in_a_dependant_under_the_commands_tags(shop):
    shop.replace("rate/rate.go", "2", "3")
    report = shop.search("rate/rate.go")
    assert statuses(report) == {TOTAL: "failed"} and not report.left and report.ended.status == 0
    assert (report.results[TOTAL].message, report.results[TOTAL].cause) == ("total_test.go:5: wrong", "assertion")
    assert not shop.made("cover.out")
    shop.run = "go test ./..."
    report = shop.launch([TOTAL, "gone::TestGone"])
    assert statuses(report) == {} and not report.left


def test_a_file_that_is_not_go_reaches_every_package(shop):
    assert statuses(shop.search("label/testdata/names.txt")) == {LABEL: "passed", LAST: "passed", TOTAL: "passed"}


def test_a_package_that_does_not_build_fails(shop):
    (shop.root / "label/label.go").unlink()
    shop.write("tool/main.go", go_file("main", "func main() { return 1 }"))
    failed = failures(shop.search("label/label.go", "tool/main.go"))
    assert {test: result.cause for test, result in failed.items()} == {"label": "missing-name", "tool": "other"}
    assert "undefined: Label" in failed["label"].message
    shop.write("go.mod", "nonsense\n")
    assert "go.mod" in failures(shop.launch([LABEL]))["label"].message


def test_a_crash_is_put_down_to_its_test_and_the_rest_still_run(shop):
    code = """
        func TestFirst(t *testing.T) {}
        func TestWaits(t *testing.T) { t.Parallel() }
        func TestPanics(t *testing.T) { panic("no label") }
        func TestExits(t *testing.T) { os.Exit(1) }
        func TestLast(t *testing.T) { t.Skip() }
    """
    label_tests(shop, code, "os")
    report = shop.launch()
    assert set(failures(report)) == {"label::TestPanics", "label::TestExits"} and len(report.results) == 5
    assert report.results["label::TestPanics"].message.startswith("panic: no label")


def test_a_crash_outside_the_tests_is_the_packages(shop):
    shop.write("label/start.go", go_file("label", 'func init() { panic("too soon") }'))
    report = shop.launch(["label"])
    assert statuses(report) == {"label": "failed"} and "too soon" in report.results["label"].message


def test_a_test_that_needs_an_earlier_one_passes(shop):
    code = "var ready bool\nfunc TestFirst(t *testing.T) { ready = true }\n" + a_test("TestLast", "!ready")
    label_tests(shop, code)
    assert statuses(shop.launch()) == {"label::TestFirst": "passed", LAST: "passed"}


def test_the_commands_own_filters_apply(shop):
    shop.replace("label/label.go", '"a"', '"b"')
    shop.run = "go -C label test -run 'Label/other|Last' -skip Last"
    assert statuses(shop.launch(["label"])) == {LABEL: "passed"}


def test_as_written_it_keeps_its_flags_its_output_and_its_status(shop):
    shop.replace("rate/rate.go", "2", "3")
    report = shop.launch(as_written=True)
    assert statuses(report) == {LABEL: "passed", LAST: "passed", TOTAL: "failed"} and shop.made("cover.out")
    status, output = shop.shell("make test")

    def telling(text):
        lines = re.sub(r"[\d.]+s\b|\(cached\)", "", text).splitlines()
        return sorted(line.strip() for line in lines)

    assert (report.ended.status, telling(report.ended.output)) == (status, telling(output))


@pytest.mark.parametrize("as_written", [False, True])
def test_a_stop_lets_the_running_test_and_every_teardown_finish(shop, as_written):
    code = """
        func mark(name string) { os.WriteFile(os.Getenv("OUTSIDE")+"/"+name, nil, 0o600) }
        func TestMain(m *testing.M) { m.Run(); mark("torn down") }
        func TestSlow(t *testing.T) {
            t.Cleanup(func() { mark("cleaned up") })
            mark("running")
            for _, err := os.Stat(os.Getenv("OUTSIDE") + "/asked"); err != nil; time.Sleep(time.Millisecond) {
                _, err = os.Stat(os.Getenv("OUTSIDE") + "/asked")
            }
        }
        func TestLast(t *testing.T) {}
    """
    label_tests(shop, code, "os", "time")
    shop.stop_once_there_is("running")
    report = shop.launch(as_written=as_written)
    assert shop.made("cleaned up", "torn down") == ["cleaned up", "torn down"]
    assert statuses(report)["label::TestSlow"] == "passed" and not failures(report)
    if not as_written:
        assert report.left == [LAST] and len(report.results) == 1


def test_the_tests_see_the_users_own_environment(shop):
    code = 'func TestEnv(t *testing.T) { t.Fatal(strings.Join(os.Environ(), "\\n")) }'
    label_tests(shop, code, "os", "strings")
    seen = failures(shop.launch())["label::TestEnv"].message
    assert "OUTSIDE=" in seen and not re.search("ONTOREF|shadow|LC_CTYPE|PYTHON", seen)


def test_a_command_that_cannot_test_is_a_problem(shop):
    shop.run = "go test -timeout=nonsense ./label"
    assert "invalid value" in shop.launch([LABEL]).problem
    shop.run = "go version"
    assert not shop.launch([LABEL]).attached


@pytest.mark.parametrize(
    ("run", "narrowed"),
    [
        ("A=1 go test -tags 'a b' ./... 2>&1 | cat", "A=1 go test -tags='a b' -run='^(TestLabel)$' ./label 2>&1 | cat"),
        ("cd label && go test -run L . -golden x", "cd label && go test -run='^(TestLabel)$' . -golden x"),
        ("go test $(go list ./...)", "go test -run='^(TestLabel)$' $(go list ./...)"),
        ("make test", "make test"),
    ],
)
def test_the_command_to_paste_is_the_users_own(shop, run, narrowed):
    shop.run = run
    assert shop.runner.command(shop.suite, [LABEL]) == narrowed
    assert shop.runner.is_in(run) == ("go test" in run)
