// Converts text offsets. The API and files use code points, in `start` and `end`. JavaScript uses UTF-16 units, which
// this page keeps in `from` and `to`.

export function toUtf16Spans(text, spans) {
  const utf16Offsets = [0]; // Indexed by code point offset.
  for (const character of text) utf16Offsets.push(utf16Offsets.at(-1) + character.length);
  return spans.map(({ start, end, ...rest }) => ({ ...rest, from: utf16Offsets[start], to: utf16Offsets[end] }));
}

// `spans` must be sorted and must not overlap.
export function toCodePointSpans(text, spans) {
  let utf16Offset = 0;
  let codePointOffset = 0;
  const advanceTo = (nextUtf16Offset) => {
    codePointOffset += [...text.slice(utf16Offset, nextUtf16Offset)].length;
    utf16Offset = nextUtf16Offset;
    return codePointOffset;
  };
  return spans.map(({ from, to }) => ({ start: advanceTo(from), end: advanceTo(to) }));
}

// Splits `text` into a list in which the text of each span is replaced by `wrapSpan(span, spanText)`.
export function wrapSpans(text, spans, wrapSpan) {
  const segments = spans.flatMap((span, index) => [
    text.slice(spans[index - 1]?.to ?? 0, span.from),
    wrapSpan(span, text.slice(span.from, span.to)),
  ]);
  return [...segments, text.slice(spans.at(-1)?.to ?? 0)];
}
