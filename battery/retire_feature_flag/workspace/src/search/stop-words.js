"use strict";

const STOP_WORDS = new Set(["a", "how", "i", "my", "the", "to"]);

function withoutStopWords(terms) {
  return terms.filter((term) => !STOP_WORDS.has(term));
}

module.exports = { withoutStopWords };
