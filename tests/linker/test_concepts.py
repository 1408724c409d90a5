from tests.support.kbs import build_entity_kb, build_wiki_kb, get_linked_ids

TEXT = "In Brazil, photosynthesis feeds the forests."


def test_a_wikis_concepts_are_found_only_on_request(tmp_path):
    linker = build_wiki_kb(
        tmp_path, {f"Page {number}": "Plants in [[Brazil]] use [[photosynthesis]]." for number in range(5)}
    )
    assert get_linked_ids(linker, TEXT) == [("Brazil", "Brazil")]
    assert get_linked_ids(linker.using(concepts=True), TEXT) == [
        ("Brazil", "Brazil"),
        ("photosynthesis", "Photosynthesis"),
    ]
    assert get_linked_ids(linker.using(spotter="dictionary"), TEXT) == get_linked_ids(linker.using(concepts=True), TEXT)


def test_custom_subjects_are_found_by_default_and_inflected(tmp_path):
    linker = build_entity_kb(
        tmp_path, [("s1", "Photosynthesis", "", "", "", "subject"), ("s2", "forest"), ("p1", "Brazil")]
    )
    assert get_linked_ids(linker, TEXT) == [("Brazil", "p1"), ("photosynthesis", "s1"), ("forests", "s2")]
    assert get_linked_ids(linker.using(concepts=False), TEXT) == [("Brazil", "p1")]
