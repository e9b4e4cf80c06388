// Turns V8's coverage of a compiled module into the stretches of its source that did not run.
//
// A gap is four offsets into the source: [from, first, last, to]. Nothing that ran maps to a place from `from` up to
// `to`, and code that did not run maps to `first` and to `last`. Whatever is in doubt is left out of the gaps.
const path = require("node:path");
const { readFileSync } = require("node:fs");

const INLINE_MAP = "//# sourceMappingURL=data:application/json;";
const DIGITS = new Int8Array(128);
[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"].forEach((digit, value) => {
  DIGITS[digit.charCodeAt(0)] = value;
});

// A source map writes numbers in base 64. Five bits of a digit are the value's, and the sixth says that more follow.
const VALUE_BITS = 5;
const VALUE_MASK = 0b011111;
const CONTINUES = 0b100000;

const withoutBom = (text) => text.replace(/^\uFEFF/, "");

/**
 * Returns the gaps of a source. `scripts` are V8's results for `compiled.code`, which the runner wrapped in text that
 * ends with `wrapperEnd`.
 */
function findGaps(source, compiled, scripts, wrapperEnd) {
  const ran = whatRan(compiled.code, scripts, wrapperEnd);
  if (!ran?.includes(0)) return [];
  const text = withoutBom(source.text);
  const start = compiled.code.indexOf(text);
  if (start >= 0) return unmappedGaps(ran.subarray(start, start + text.length));
  const map = sourceMapOf(compiled);
  if (!map || !isMapOf(map, source.name, text)) return [];
  return mappedGaps(ran, lineStarts(compiled.code), map.mappings, lineStarts(text), text.length);
}

/** Returns 1 or 0 for each character of the code. A module that was loaded several times has several scripts. */
function whatRan(code, scripts, wrapperEnd) {
  const ran = new Uint8Array(code.length);
  for (const { functions } of scripts) {
    const whole = functions[0].ranges[0];
    if (whole.startOffset !== 0 || whole.endOffset < code.length) return null;
    const shift = Math.max(0, whole.endOffset - code.length - wrapperEnd.length);
    const inScript = new Uint8Array(whole.endOffset);
    // V8 lists an outer range before those inside it.
    for (const { ranges } of functions) {
      for (const { count, startOffset, endOffset } of ranges) inScript.fill(count > 0 ? 1 : 0, startOffset, endOffset);
    }
    for (let offset = 0; offset < ran.length; offset++) ran[offset] |= inScript[offset + shift];
  }
  return ran;
}

/** Returns the gaps of a source that ran as it is written, with no source map. */
function unmappedGaps(ran) {
  const gaps = [];
  for (let from = ran.indexOf(0); from >= 0; ) {
    const next = ran.indexOf(1, from);
    const to = next < 0 ? ran.length : next;
    gaps.push([from, from, to - 1, to]);
    from = ran.indexOf(0, to);
  }
  return gaps;
}

function sourceMapOf({ code, map, mapFile }) {
  if (map) return JSON.parse(map);
  if (mapFile) return JSON.parse(readFileSync(mapFile, "utf8"));
  const start = code.lastIndexOf(INLINE_MAP);
  if (start < 0) return null;
  const [, encoded] = code.slice(start).match(/base64,(\S*)/);
  return JSON.parse(Buffer.from(encoded, "base64").toString());
}

/**
 * Tells whether a source map leads to this very text. The map of a built file leads on to the sources of the build, and
 * a file may have been edited since it was loaded.
 */
function isMapOf({ sources, sourcesContent }, name, text) {
  if (sources?.length !== 1) return false;
  const content = sourcesContent?.[0];
  if (typeof content === "string") return withoutBom(content) === text;
  return path.basename(sources[0] ?? "") === name;
}

function lineStarts(text) {
  const starts = [0];
  for (const ending of text.matchAll(/\r\n|[\n\r\u2028\u2029]/g)) starts.push(ending.index + ending[0].length);
  return starts;
}

/** Calls `visit` with the compiled line and column, and the source's line and column, of each segment of a map. */
function eachSegment(mappings, visit) {
  const fields = [0, 0, 0, 0, 0]; // compiled column, source file, source line, source column, name
  let line = 0;
  let field = 0;
  let value = 0;
  let shift = 0;
  for (const character of `${mappings};`) {
    if (character === "," || character === ";") {
      if (field >= 4) visit(line, fields[0], fields[2], fields[3]);
      field = 0;
      if (character === ";") {
        line += 1;
        fields[0] = 0;
      }
      continue;
    }
    const digit = DIGITS[character.charCodeAt(0)];
    value |= (digit & VALUE_MASK) << shift;
    shift += VALUE_BITS;
    if (digit & CONTINUES) continue;
    // The lowest bit is the sign, and each number is the difference from the same field of the segment before.
    const magnitude = value >>> 1;
    fields[field] += value & 1 ? -magnitude : magnitude;
    field += 1;
    value = shift = 0;
  }
}

/** Returns the gaps of a source that was compiled, by what ran at each place that its source map names. */
function mappedGaps(ran, compiledLines, mappings, sourceLines, length) {
  const [MISSED, RAN] = [1, 2];
  const marks = new Uint8Array(length + 1);
  eachSegment(mappings, (line, column, sourceLine, sourceColumn) => {
    marks[sourceLines[sourceLine] + sourceColumn] |= ran[compiledLines[line] + column] === 0 ? MISSED : RAN;
  });
  marks[length] = RAN;
  const gaps = [];
  let from = 0;
  let first = -1;
  let last = -1;
  for (let offset = 0; offset <= length; offset++) {
    if (marks[offset] === MISSED) {
      if (first < 0) first = offset;
      last = offset;
    } else if (marks[offset] >= RAN) {
      if (first >= 0) gaps.push([from, first, last, offset]);
      from = offset + 1;
      first = -1;
    }
  }
  return gaps;
}

module.exports = { findGaps };
