"""The real `go test`, behind make. tests/tools/prepare.sh installs it."""

import pytest
from tool_projects import Project, failures, statuses


def a_test(package, name, wrong, imports=""):
    body = f'func {name}(t *testing.T) {{ t.Run("case", func(t *testing.T) {{ if {wrong} {{ t.Fatal("wrong") }} }}) }}'
    return f'package {package}\nimport ("testing"; {imports})\n{body}\n'


FILES = {
    "go.mod": "module example.invalid/shop\n\ngo 1.22\n",
    "Makefile": "test:\n\tgo test -tags shop -coverprofile ../cover.out ./... -timeout 1m\n\ttest -s ../cover.out\n",
    "rate/rate.go": "package rate\nconst Rate = 2\n",
    "total.go": 'package shop\nimport "example.invalid/shop/rate"\nfunc Total(n int) int { return n * rate.Rate }\n',
    "total_test.go": "//go:build shop\n\n" + a_test("shop", "TestTotal", "Total(2) != 4"),
    "label/label.go": 'package label\nfunc Label() string { return "a" }\n',
    "label/label_test.go": a_test("label", "TestLabel", 'Label() != "a"') + "func TestLast(t *testing.T) {}\n",
}
TOTAL, LABEL, LAST = ".::TestTotal", "label::TestLabel", "label::TestLast"


@pytest.fixture
def shop(tmp_path):
    return Project(tmp_path, "go", "make test", FILES)


def test_a_bug_is_found_in_a_dependant_and_proved(shop):
    shop.replace("rate/rate.go", "2", "3")
    shop.edit("fresh/fresh_test.go", a_test("fresh", "TestFresh", "true"))
    tree = shop.files()
    found = shop.search()
    assert statuses(found) == {TOTAL: "failed", "fresh::TestFresh": "failed"} and not found.left
    assert "total_test.go:5: wrong" in failures(found)[TOTAL]
    proof = shop.prove(TOTAL, "fresh::TestFresh")
    assert statuses(proof) == {TOTAL: "passed"} and not proof.left and "rate/rate.go" in proof.undone
    assert statuses(shop.repeat(TOTAL)) == {TOTAL: "failed"}
    assert shop.files() == tree


def test_a_package_that_does_not_build_fails_and_a_deleted_file_is_served(shop):
    shop.edit("label/label.go", None)
    assert "undefined: Label" in failures(shop.search())["label"]
    assert statuses(shop.prove("label")) == {LABEL: "passed", LAST: "passed"}


def test_a_test_that_a_panic_kept_from_running_is_left(shop):
    shop.replace("label/label.go", 'return "a"', 'panic("no label")')
    report = shop.repeat(LABEL, LAST)
    assert "no label" in failures(report)[LABEL] and report.left == (LAST,)
    status, output = shop.paste(LABEL)
    assert status == 1 and "no label" in output


def test_data_reaches_every_package(shop):
    shop.edit("label/testdata/names.txt", "ann\n")
    assert statuses(shop.search()) == {LABEL: "passed", LAST: "passed", TOTAL: "passed"}


def test_a_whole_run_keeps_its_flags_its_output_and_its_status(shop):
    shop.replace("rate/rate.go", "2", "3")
    assert statuses(shop.whole()) == {LABEL: "passed", LAST: "passed", TOTAL: "failed"}
    assert shop.ended.status == 2 and "wrong" in shop.ended.output and "TestLabel" not in shop.ended.output
    assert (shop.outside / "cover.out").exists()


def test_a_run_that_tells_nothing_is_a_problem(shop):
    shop.replace("rate/rate.go", "2", "3")
    shop.run = "go test ./rate"
    assert "found no package with tests" in shop.search().problem
    shop.run = "go test -timeout=nonsense ./label"
    assert "ended early" in shop.repeat(LABEL).problem
    shop.run = "go version"
    assert "that selection can attach to" in shop.search().problem


def test_an_interrupted_test_is_left(shop):
    shop.cut_when = shop.outside / "hanging"
    hang = f'exec.Command("sh", "-c", "touch {shop.cut_when}; sleep 60").Run() != nil'
    shop.edit("label/label_test.go", a_test("label", "TestLabel", hang, '"os/exec"'))
    report = shop.search(["label"])
    assert statuses(report) == {} and report.left == ("label",)
