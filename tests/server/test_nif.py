from pynif import NIFCollection

TEXT = '📚𐤀 Ada Lovelace never met "Albert Einstein"\nor Xyzzy Plugh.'
CONTEXT_URI = f"http://www.aksw.org/gerbil/NifWebService/request_0#char=0,{len(TEXT)}"
EINSTEIN_URI = "https://en.wikipedia.org/wiki/Albert_Einstein"


def post_nif(server, spans):
    collection = NIFCollection()
    context = collection.add_context(uri=CONTEXT_URI, mention=TEXT)
    for start, end in spans:
        context.add_phrase(beginIndex=start, endIndex=end)
    headers = {"Content-Type": "application/x-turtle;charset=UTF-8", "Accept": "application/x-turtle"}
    return server.post("/nif", content=collection.dumps(format="turtle"), headers=headers)


def fetch_links(server, spans=()):
    response = post_nif(server, spans)
    assert response.headers["content-type"].startswith("application/x-turtle"), response.text
    (context,) = NIFCollection.loads(response.text, format="turtle").contexts
    assert (str(context.uri), context.mention) == (CONTEXT_URI, TEXT)
    assert all(phrase.mention == TEXT[phrase.beginIndex : phrase.endIndex] for phrase in context.phrases)
    return {(phrase.beginIndex, phrase.endIndex): phrase.taIdentRef for phrase in context.phrases}


def test_mentions_are_detected_if_the_context_has_no_phrases(server):
    links = fetch_links(server)
    assert (links[3, 15], links[27, 42]) == ("urn:topiclink:entity:ada", EINSTEIN_URI)
    mentions = server.post("/link", json={"text": TEXT}).json()["mentions"]
    assert set(links) == {(mention["start"], mention["end"]) for mention in mentions}


def test_response_has_exactly_the_requested_spans(server):
    assert fetch_links(server, [(27, 42), (47, 58)]) == {
        (27, 42): EINSTEIN_URI,
        (47, 58): "http://aksw.org/notInWiki/Xyzzy_Plugh",
    }


def test_invalid_request_returns_400(server):
    for response, message_part in [
        (post_nif(server, [(50, 500)]), "outside the text"),
        (server.post("/nif", content="Just words."), "Turtle"),
        (server.post("/nif", content="\ufeff"), "nif:isString"),
    ]:
        assert response.status_code == 400 and message_part in response.json()["error"]
