"use strict";
const { words } = require("../text");
const { withoutStopWords } = require("./stop-words");

function score({ title, body }, terms) {
  const hits = (text) => words(text).filter((word) => terms.includes(word)).length;
  return 3 * hits(title) + hits(body);
}

function rankedMatches(articles, query) {
  const terms = withoutStopWords(words(query));
  return articles
    .filter((article) => score(article, terms) > 0)
    .sort((a, b) => score(b, terms) - score(a, terms));
}

module.exports = { rankedMatches };
