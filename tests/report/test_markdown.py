import re
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ray_bisect.report import markdown
from ray_bisect.report.annotations import annotations
from ray_bisect.report.grid import build_grid
from ray_bisect.report.text import one_line

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>|~&#$!-+=:.@1a \n", "```", "<b>", "&amp;", "http://", "1. ", "---"]


def rendered(result):
    return markdown.render(result, build_grid(result))


def test_a_search_is_ready_to_paste(search):
    page = PARSER.render(rendered(search))
    assert "<h3>leak: Present from 1.13.0 to 2.22.0, fixed in 2.23.0</h3>" in page
    assert "https://github.com/ray-project/ray/compare/ray-2.22.0...ray-2.23.0" in page
    assert "<td>2.23.0</td>\n<td>3.10</td>\n<td><strong>absent 2/2 (fixed)</strong></td>" in page
    assert "<td>click</td>\n<td>8.1.7</td>\n<td>8.2.0</td>" in page
    assert "on Python 3.10 and 3.11" in page
    assert '<code class="language-sh">bisect worker-leak --good 2.0 --bad 2.3\n</code>' in page


def test_a_matrix_has_its_grid_and_its_surprises(matrix):
    page = rendered(matrix({"2.1.0": "present", "2.23.0": "present present", "2.61.0": "absent"}))
    assert page.startswith("## 1 surprise in 3 cells")
    assert "| [worker-leak::leak](https://github.com/ray-project/ray/issues/30731) | ● | ●! | ✓ |" in page
    assert "Present on 2.23.0 in 2 of 2 trials" in page


@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join).filter(str.strip))
def test_text_stays_text_in_a_list_and_in_a_table(words):
    escaped = markdown.text(words)
    for document in (f"- {escaped}", f"| {escaped} |\n| --- |"):
        tokens = PARSER.parse(document)
        [inline] = [token for token in tokens if token.type == "inline"]
        assert len(tokens) == (7 if document[0] == "-" else 9)
        assert {child.type for child in inline.children} == {"text"}
        assert "".join(child.content for child in inline.children).replace("\u200b", "") == one_line(words)


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_code_cannot_leave_its_fence(code):
    [token] = PARSER.parse(markdown.fenced(code))
    assert token.content == code + "\n"


def test_pasting_mentions_nobody():
    assert not re.search(r"@\w|#\d|(?<!\\)://", markdown.text("@ray.remote #123 https://example.org"))


def test_an_annotation_is_one_command_whatever_the_reason_holds(matrix, trial):
    odd = tuple(trial("2.23.0", "100%\n::stop-commands::x\r%0A") for _ in range(2))
    [line] = annotations(replace(matrix({"2.23.0": ""}), trials=odd))
    assert line.startswith("::error title=worker-leak%3A%3Aleak on Ray 2.23.0::Present on 2.23.0")
    assert line.endswith("100%25 ::stop-commands::x\\r%250A")
    assert annotations(matrix({"2.23.0": "absent"})) == []
