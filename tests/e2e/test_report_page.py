"""The report's page in headless Chromium: what is in the document once it has loaded, and that it is drawn."""

import shlex
import shutil
from html.parser import HTMLParser

import pytest
from harness import NO_BUG

HOSTILE = "</td></table><script>document.title='ran'</script><img src=x>"
OURS = {
    *("html", "head", "meta", "title", "style", "body", "header", "footer", "section", "div", "span", "h1", "h2", "p"),
    *("dl", "dt", "dd", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"),
    *("svg", "g", "line", "path", "rect", "text"),
}


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def page(project, agent):
    project.gate({"id": HOSTILE.replace("/", ""), "run": NO_BUG, "pay_at": "Turn"})
    assert agent.turn("src/app.py", "BUG\n").blocked
    agent.edit("src/app.py", "fixed\n")
    agent.before("Bash", command=f"ontoref-hook pause {shlex.quote(HOSTILE)}")
    agent.stop()
    project.run("report", "--html", project.scratch / "report.html")
    return project.scratch / "report.html"


def chromium(project, page, *options):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "this test needs Chromium on PATH"
    # Chromium's own sandbox refuses to start as root, which is how containers run it.
    offline = ["--headless", "--no-sandbox", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    profile = f"--user-data-dir={project.scratch / 'profile'}"
    return project.sh(shlex.join([program, *offline, profile, "--enable-logging=stderr", *options, page.as_uri()]))


def test_the_loaded_page_holds_users_text_as_text_and_refers_to_nothing(project, page):
    done = chromium(project, page, "--dump-dom")
    document = Document(done.stdout)
    assert set(document.tags) <= OURS and not document.attributes & {"src", "href"}
    assert f"job/{HOSTILE.replace('/', '')}" in document.text and "<img src=x>" in document.text
    assert "1 turn blocked, 1 repaired." in document.text and document.tags.count("rect") == 2
    assert ":CONSOLE" not in done.stderr  # where a bad SVG attribute or a refused load is reported


def test_the_chart_is_drawn(project, page):
    bare = page.with_name("bare.html")
    bare.write_text(page.read_text().replace("</style>", "#waits rect { display: none }</style>"))
    pictures = []
    for shown in (page, page, bare):
        chromium(project, shown, f"--screenshot={project.scratch / 'shot.png'}", "--window-size=1100,900")
        pictures.append((project.scratch / "shot.png").read_bytes())
    assert pictures[0] == pictures[1] != pictures[2]
