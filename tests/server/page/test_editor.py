"""The editor view: mention marks and the user's choices."""

import pytest

from tests.support.browsers import wait_until
from topiclink import Linker
from topiclink.linker.scoring import custom_scorer, ranker
from topiclink.linker.strategies import STRATEGY_NAMES

TEXT = "Ada Lovelace never met Marie Curie."
TWENTY_PAGES = "".join(
    f"🦉 {'so  on and ' * (line % 7)}Ada Lovelace wrote, {'at length, ' * (line % 3)}to Marie Curie."
    + (" " if line % 9 else "\n")
    for line in range(700)
)
# For each visible mark: its code point offset, its text, and whether the position at its center lies within its span.
GET_VISIBLE_MARKS = """
    const viewport = editor.scrollDOM.getBoundingClientRect();
    const text = editor.state.doc.toString();
    return [...document.querySelectorAll("#text mark")].flatMap((mark) => {
        const box = mark.getClientRects()[0];
        const from = editor.posAtDOM(mark);
        if (box.top < viewport.top || box.bottom > viewport.bottom) return [];
        const offset = editor.posAtCoords({ x: box.x + box.width / 2, y: box.y + box.height / 2 }) - from;
        return [[[...text.slice(0, from)].length, mark.textContent, 0 <= offset && offset <= mark.textContent.length]];
    })"""


def test_links_appear_while_typing_and_are_mapped_through_edits(page, page_server):
    page.type("We read Ada Lovelace")
    page.expect_texts("mark.linked", "Ada Lovelace")
    page_server.is_paused = True
    page_server.request_paths.clear()
    page.press("Control+Home")
    page.type("So ")
    wait_until(lambda: "/link" in page_server.request_paths)
    page.type("Oslo. ")  # The pending response will be for an earlier version of the text.
    page.expect_texts("mark.linked", "Ada Lovelace")
    page_server.is_paused = False
    page.expect_texts("mark.linked", "Oslo", "Ada Lovelace")


def test_marks_align_with_their_spans_in_a_long_text_at_any_width(page, page_server):
    expected = {
        (mention.start, mention.text, True) for mention in Linker.open(page_server.kb).link(TWENTY_PAGES).mentions
    }
    page.set_text(TWENTY_PAGES)
    page.expect_texts("#status", "1,400 links")
    for width in (1024, 777, 360):
        page.set_viewport(width, 800)
        for scroll_fraction in (0.1, 0.6, 1):
            page.evaluate_with_editor(
                "editor.scrollDOM.scrollTop = args[0] * editor.scrollDOM.scrollHeight", scroll_fraction
            )
            wait_until(lambda: len(page.evaluate_with_editor(GET_VISIBLE_MARKS)) > 2)
            assert set(map(tuple, page.evaluate_with_editor(GET_VISIBLE_MARKS))) <= expected


def test_typing_in_a_long_text_limits_rendering_and_pending_requests(page, page_server):
    page.set_text(TWENTY_PAGES)
    page.expect_texts("#links tbody th", "Ada Lovelace ×700", "Marie Curie ×700")
    page.evaluate("() => { window.table = document.querySelector('table'); }")
    page_server.is_paused = True
    page_server.request_paths.clear()
    for word in ("and ", "so ", "forth "):
        page.type(word)
        page.evaluate("() => new Promise((resolve) => setTimeout(resolve, 250))")
    wait_until(lambda: page_server.request_paths.count("/link"), 1)
    assert page.evaluate("() => table.isConnected") and 0 < len(page.get_element_texts("mark")) < 300


def test_megabyte_of_text_is_linked_completely(page):
    page.set_text(("and so it went on, " * 50 + "\n") * 1052 + "said Marie Curie")
    page.click("#links td button")
    page.expect_visible(".active mark")
    page.expect_substring("#candidates", "Marie Curie")


def test_markup_is_escaped(page, entity_with_markup):
    text = "👩‍🔬 <b>Flann O'Brien</b> &amp;\n\n\t<img src=x> Zorblatt Quux\n"
    page.set_text(text)
    page.expect_texts("mark.linked", "Flann O'Brien", "Zorblatt Quux")
    page.click("mark", "Zorblatt")
    page.expect_texts(
        "#mention-details :is(h3, .description, .type)",
        entity_with_markup["name"],
        entity_with_markup["description"],
        "<i>owl</i>",
    )
    page.expect_substring("#candidates", entity_with_markup["name"])
    page.expect_texts("main :is(img, script, i, a), #text b")
    assert page.get_text() == text and page.evaluate("() => document.title") == "topiclink"


def test_choice_for_a_selection_is_mapped_through_edits(page):
    page.type("She drew an analytical engin")
    page.wait_until_linked()
    page.press("Control+Shift+ArrowLeft")
    page.press("Control+Shift+ArrowLeft")
    page.press("Control+Enter")
    page.expect_texts("mark.chosen", "analytical engin")
    page.press("Control+Home")
    page.type("In Oslo. ")
    page.expect_links(("Oslo", "Oslo"), ("analytical engin", "Analytical Engine"))

    page.select_text("She drew an analytical engin")
    page.press("Control+x")
    page.expect_texts("mark.chosen")
    page.press("Control+Home")
    page.press("Control+v")
    page.expect_texts("mark.chosen", "analytical engin")

    page.select_text("lytic")
    page.press("Backspace")
    page.expect_texts("mark.chosen")
    page.press("Control+z")
    page.press("End")  # A selection inside a mark splits it.
    page.expect_texts("mark.chosen", "analytical engin")


def test_second_candidate_is_chosen_for_one_or_all_occurrences(page):
    page.set_text("We saw Mercury. We saw Mercury.")
    page.click("mark")
    for detail in ("A liquid metal in thermometers", "substance", "The planet nearest to the sun", "place"):
        page.expect_substring("#panel", detail)
    runner_up = page.get_element_texts("#candidates article b")[1]
    page.click("#candidates article:nth-of-type(2) button")
    page.expect_texts("#mention-details h3", runner_up)
    page.expect_texts("mark.chosen", "Mercury")
    page.click("#repeat", "1 more")
    page.expect_links(("Mercury", runner_up))
    page.expect_texts("mark.chosen", "Mercury", "Mercury")


def test_links_are_replaced_removed_and_undone(page):
    page.set_text(TEXT)
    page.link_text("Ada Lovelace", "Oslo")
    page.click("mark", "Marie Curie")
    page.click("#unknown")
    page.expect_links(("Ada Lovelace", "Oslo"), ("Marie Curie", "not in the KB"))
    page.click("#remove")
    page.expect_links(("Ada Lovelace", "Oslo"), ("Marie Curie", "removed"))
    page.press("Control+z")
    page.click("#undo")
    page.expect_links(("Ada Lovelace", "Oslo"), ("Marie Curie", "Marie Curie"))
    page.click("#redo")
    page.click("mark", "Ada Lovelace")
    page.click("#reset")
    page.expect_links(("Ada Lovelace", "Ada Lovelace"), ("Marie Curie", "not in the KB"))


def test_draft_survives_reload_navigation_and_a_new_session(page, page_server):
    page.set_text(f"🦉 {TEXT}")
    page.link_text("never", "Oslo")
    page.reload()
    page.expect_texts("mark.chosen", "never")
    page.goto(f"{page_server.url}page/icon.svg")
    page.go_back()
    page.expect_texts("mark.linked", "Ada Lovelace", "never", "Marie Curie")
    page.evaluate("() => sessionStorage.clear()")
    page.reload()
    page.expect_links(("Ada Lovelace", "Ada Lovelace"), ("never", "Oslo"), ("Marie Curie", "Marie Curie"))


def test_example_is_generated_for_a_custom_kb_and_appended(page):
    page.type("My notes")
    page.click("#example")
    wait_until(lambda: len(page.get_element_texts("mark.linked")) >= 4)
    text = page.get_text()
    assert text.startswith("My notes\n\n")
    page.click("#clear")
    page.expect_texts("mark")
    page.click("#undo")
    assert page.get_text() == text


def test_topic_filter_applies_until_the_text_changes(page):
    page.set_text(TEXT)
    page.click("[aria-label^='Of the links'] button", "540")
    page.expect_texts("mark", "Marie Curie")
    page.expect_texts("#status", "1 of 2 links")
    page.click("#clear-filter")
    page.expect_texts("mark", "Ada Lovelace", "Marie Curie")
    page.click("[aria-label^='Of the links'] button", "540")
    page.set_text("We left Oslo.")
    page.expect_links(("Oslo", "Oslo"))
    page.expect_texts("#status", "1 link")


def test_strategies_are_compared_in_columns_and_described(page):
    page.set_text(TEXT)
    page.link_text("Marie Curie", "Oslo")
    page.click("#strategy-comparison summary")
    page.click("#strategies label", "full-text match")
    page.click("#strategies [value=mention]")
    page.expect_texts("#links thead th", "In the text", "Link", "By bm25", "By mention")
    page.expect_texts("#links td:nth-of-type(2)", "Ada Lovelace", "Marie Curie≠")
    page.click("#links td:nth-of-type(2) button")
    page.expect_texts("#candidates h4", "Candidates by bm25")


def test_all_features_and_strategies_have_descriptions(page):
    page.set_text(TEXT)
    page.click("#candidates summary")
    page.expect_visible("#candidates dt")
    page.expect_substring("#candidates dt", "It is listed under exactly this name")
    describe_names = (
        "(functionName, names) => import('/page/explanations.js').then((module) => names.map(module[functionName]))"
    )
    features = [*custom_scorer.SHOWN_FEATURES, *ranker.SHOWN_FEATURES]
    assert all(page.evaluate(describe_names, "describeStrategy", STRATEGY_NAMES))
    *known_descriptions, fallback_description = page.evaluate(
        describe_names, "describeFeature", [*features, "new_feature"]
    )
    assert [name for name, description in zip(features, known_descriptions, strict=True) if description.islower()] == []
    assert fallback_description == "new feature"


def test_tab_moves_from_a_mention_to_its_entity_url(page):
    page.set_text(f"{TEXT} " * 100)
    page.press("Alt+ArrowDown")
    page.expect_texts("#mention-details h3", "Marie Curie")
    page.press("Tab")
    page.expect_focus("[href='https://people.example/curie']")
    page.press("Escape")
    page.expect_focus(".cm-content")


def test_table_is_a_single_tab_stop_with_arrow_key_navigation(page):
    page.set_text(f"See {TEXT}")
    page.expect_links(("Ada Lovelace", "Ada Lovelace"), ("Marie Curie", "Marie Curie"))
    page.evaluate("() => document.querySelector('#strategy-comparison summary').focus()")
    for key in ("Tab", "ArrowDown", "Enter"):
        page.press(key)
    page.expect_focus("[href='https://people.example/curie']")
    page.press("Escape")
    page.expect_focus("tr:last-child button")
    page.press("ArrowUp")
    page.press("Tab")
    page.expect_focus("#topics-card, #topics-card *")


@pytest.mark.parametrize(("width", "height"), [(1280, 700), (320, 568)])
def test_row_click_scrolls_its_entity_and_mark_into_view(page, width, height):
    page.set_viewport(width, height)
    page.set_text(f"{TEXT} {'long' * 30} Zorblatt Quux\n" + "and so on\n" * 200 + "in Oslo")
    page.click("#links td button", "Oslo")
    page.expect_texts("#mention-details h3", "Oslo")
    page.expect_visible("#mention-details h3")
    if width > 900:
        page.expect_visible(".active mark")
    page.click("#back")
    page.expect_visible("tr[aria-current] button")
    assert page.evaluate("() => document.documentElement.scrollWidth") <= width
