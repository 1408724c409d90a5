// Operations on spans `{from, to}`. A list of spans is sorted, and its spans do not overlap.

export const spansOverlap = (a, b) => a.from < b.to && b.from < a.to;
export const sortSpans = (spans) => spans.toSorted((a, b) => a.from - b.from);
export const shiftSpan = (span, offset) => ({ ...span, from: span.from + offset, to: span.to + offset });

// Maps `spans` through CodeMirror `changes`, and drops those whose text has been edited.
export function mapSpans(spans, changes) {
  if (changes.empty) return spans;
  const changedRanges = [];
  changes.iterChangedRanges((from, to) => changedRanges.push({ from, to }));
  return spans
    .filter((span) => !changedRanges.some((range) => spansOverlap(span, range)))
    .map((span) => ({ ...span, from: changes.mapPos(span.from, 1), to: changes.mapPos(span.to, -1) }));
}

// The `spans` that overlap none of `excludedSpans`.
export function removeOverlapping(spans, excludedSpans) {
  let index = 0;
  return spans.filter((span) => {
    while (excludedSpans[index]?.to <= span.from) index++;
    return !(excludedSpans[index] && spansOverlap(span, excludedSpans[index]));
  });
}

// Merges two lists. Where they overlap, `overrides` take precedence.
export const overlaySpans = (spans, overrides) => sortSpans([...removeOverlapping(spans, overrides), ...overrides]);
