"use strict";
const { excerptAround, firstSentence } = require("./text");

function present(matches, query, flags) {
  const classic = flags.isOff("rankedSearch");
  const limit = !classic && flags.isOff("showDrafts") ? 3 : 10;
  const results = matches.slice(0, limit).map(({ title, body }) => ({
    title,
    summary: classic ? firstSentence(body) : excerptAround(body, query),
  }));
  if (classic || results.length > 0) return { results };
  return { results, hint: "Try fewer words." };
}

module.exports = { present };
