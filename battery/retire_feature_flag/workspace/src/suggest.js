"use strict";
const { byTitle, byViews } = require("./order");
const { fold } = require("./text");

function suggest(articles, prefix, flags) {
  if (flags.isOn("rankedSearch") && prefix.length < 2) return [];
  const popularFirst = flags.isOn("rankedSearch") && flags.isOn("rankedSuggestions");
  return articles
    .filter(({ title }) => fold(title).startsWith(fold(prefix)))
    .sort(popularFirst ? byViews : byTitle)
    .map(({ title }) => title);
}

module.exports = { suggest };
