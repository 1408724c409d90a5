import pytest

from tests.support.samples import SAMPLES, write_file
from topiclink.errors import InputError
from topiclink.formats.decoding import decode_blocks
from topiclink.formats.entities.reading import read_entities
from topiclink.formats.explicit_encoding import get_explicit_encoding, use_encoding
from topiclink.formats.inputs import open_input, open_text_lines

GERMAN = "Johann Wolfgang von Goethe reiste über München nach Köln.\r\n"
POLISH = "Łódź i Kraków są największymi miastami po Warszawie.\r\n"
ENGLISH = "The minister said that the government’s plan for the northern region would be reviewed in the spring.\n"
ASCII_LINE = b"1,abc def\n"


def read_text(path):
    with open_input(path) as file:
        return file.text.read()


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["Karel Čapek"], "cp1250"),
        (["МГУ"], "cp1251"),
        (["Acme® £5"], "cp1252"),
        (["Café Zoë"], "cp1252"),
        (["Göteborg", "Malmö", "Åre"], "cp1252"),
        (["Café Zoë"], "mac-roman"),
        (["ｿﾆｰ"], "shift_jis"),
    ],
)
def test_short_table_in_a_code_page_requires_an_explicit_encoding(tmp_path, names, encoding):
    table = "id,name\r\n" + "".join(f"x{index},{name}\r\n" for index, name in enumerate(names))
    path = write_file(tmp_path / "a.csv", table.encode(encoding))
    with pytest.raises(InputError, match=r"a.csv, line 2: .*ambiguous.*`encoding`"):
        list(read_entities(path))
    with use_encoding(encoding):
        assert [record.name for record in read_entities(path)] == names


def test_a_sentence_in_a_code_page_is_detected():
    assert "reiste über München nach Köln. Später lebte" in read_text(SAMPLES / "excel-1252.csv")


def test_confidence_that_comes_from_ascii_words_does_not_select_a_code_page(tmp_path):
    path = write_file(tmp_path / "a.txt", ENGLISH.replace("’s", " of Perú's").encode("cp850"))
    with pytest.raises(InputError, match=r"line 1: .*ambiguous"):
        read_text(path)


def test_an_encoding_that_gives_control_characters_is_not_an_alternative(tmp_path):
    text = "„Der Fluß“ fließt über München nach Köln. " + GERMAN * 20
    assert read_text(write_file(tmp_path / "a.txt", text.encode("cp1252"))) == text


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("line_count", [0, 100_000])
def test_a_refusal_names_the_first_undecodable_line(tmp_path, line_count, line_end):
    content = (ASCII_LINE * line_count + b"caf\xe9\n" + ASCII_LINE * 100_000).replace(b"\n", line_end)
    with pytest.raises(InputError, match=f"line {line_count + 1}: .*`encoding`"):
        read_text(write_file(tmp_path / "a.txt", content + GERMAN.encode()))


@pytest.mark.parametrize("text", ["Köln\n", GERMAN, ENGLISH, "東京と京都\n"])
@pytest.mark.parametrize("invalid_index", [0, 1, 2])
def test_an_invalid_byte_does_not_turn_utf_8_into_a_code_page(tmp_path, text, invalid_index):
    lines = [text.encode()] * 2
    lines.insert(invalid_index, b"it\x92s\n")
    path = write_file(tmp_path / "a.txt", b"".join(lines))
    with pytest.raises(InputError, match=f"line {invalid_index + 1}: This line is not UTF-8.*`encoding`"):
        read_text(path)
    for encoding in ("utf-8", "latin-1"):
        with use_encoding(encoding):
            assert read_text(path) == path.read_bytes().decode(encoding, "surrogateescape")


@pytest.mark.parametrize("explicit_encoding", ["cp1251", "utf-8", "utf-16", "utf-16-le", "marc-8"])
@pytest.mark.parametrize(
    ("text", "encoding"), [("id,name\n", "ascii"), *(("id,ö\n", name) for name in ("utf-8", "utf-8-sig", "utf-16"))]
)
def test_unicode_overrides_the_explicit_encoding(tmp_path, text, encoding, explicit_encoding):
    with use_encoding(explicit_encoding):
        assert read_text(write_file(tmp_path / "a.txt", text.encode(encoding))) == text


def test_a_nul_byte_in_ascii_does_not_select_a_code_page():
    blocks = [ASCII_LINE * 1000 + b"\0", ASCII_LINE, GERMAN.encode()]
    assert "".join(decode_blocks(blocks, "a")) == b"".join(blocks).decode()


def test_an_explicit_encoding_may_have_only_ascii_bytes():
    with use_encoding("iso-2022-jp"):
        assert "".join(decode_blocks(["東京".encode("iso-2022-jp")], "a")) == "東京"


def test_explicit_encodings_nest():
    with use_encoding("cp1250"):
        with use_encoding("CP1251"):
            assert get_explicit_encoding() == "cp1251"
        assert get_explicit_encoding() == "cp1250"
    assert get_explicit_encoding() is None


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((GERMAN, encoding) for encoding in ("utf-8", "cp1252", "mac_roman", "cp850")),
        (POLISH, "cp1250"),
        ("Звёзды и планеты солнечной системы", "cp1251"),
    ],
)
@pytest.mark.parametrize("ascii_line_count", [0, 26_214, 100_000])
def test_encoding_is_detected_at_any_offset_of_the_first_non_ascii_byte(tmp_path, text, encoding, ascii_line_count):
    text = "1,abc def\n" * ascii_line_count + text
    assert read_text(write_file(tmp_path / "a.txt", text.encode(encoding))) == text


def test_detected_encoding_is_logged_and_an_explicit_one_overrides_it_except_for_unicode(tmp_path, caplog):
    greek_path = write_file(tmp_path / "a.txt", "1;Ά".encode("cp1253"))
    unicode_path = write_file(tmp_path / "b.txt", GERMAN)
    with use_encoding("cp1253"):
        assert (read_text(greek_path), read_text(unicode_path), caplog.text) == ("1;Ά", GERMAN, "")
    read_text(write_file(tmp_path / "c.txt", GERMAN.encode("cp1252")))
    assert "c.txt is not UTF-8, and is read as cp1252" in caplog.text


def test_undecodable_byte_is_reported_with_its_line(tmp_path):
    path = write_file(tmp_path / "a.txt", b"Oslo\nK\xf6ln")
    with (
        use_encoding("utf-8"),
        open_text_lines(path) as lines,
        pytest.raises(InputError, match=r"line 2: .*`encoding`"),
    ):
        list(lines)


@pytest.mark.parametrize("name", ["klingon", "zlib"])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(InputError, match="is not a known encoding"), use_encoding(name):
        pass


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("„Der Fluß“ fließt über München nach Köln.", "cp1252"),
        ("北京是中华人民共和国的首都，也是全国的政治和文化中心。", "gb18030"),
        ("กรุงเทพมหานครเป็นเมืองหลวงและนครที่มีประชากรมากที่สุดของประเทศไทย", "cp874"),
    ],
)
def test_code_page_is_detected_despite_coincidentally_valid_utf_8_sequences(tmp_path, text, encoding):
    assert not text.encode(encoding).decode(errors="ignore").isascii()
    assert read_text(write_file(tmp_path / "a.txt", text.encode(encoding))) == text
