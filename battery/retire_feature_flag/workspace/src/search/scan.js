"use strict";
const { byTitle, pinnedFirst } = require("../order");
const { fold, words } = require("../text");
const { toPattern } = require("./pattern");
const { withoutStopWords } = require("./stop-words");

function scan(articles, query) {
  const pattern = toPattern(withoutStopWords(words(query)));
  return articles
    .filter(({ title, body }) => pattern.test(fold(`${title} ${body}`)))
    .sort((a, b) => pinnedFirst(a, b) || byTitle(a, b));
}

module.exports = { scan };
