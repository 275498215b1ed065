"use strict";
const { createFlags } = require("./flags");
const { present } = require("./present");
const { rankedMatches } = require("./search/ranked");
const { scan } = require("./search/scan");
const { suggest } = require("./suggest");

function createApp(articles, overrides = {}) {
  const flags = createFlags(overrides);
  const visible = articles.filter((article) => !article.draft || flags.isOn("showDrafts"));
  const find = flags.isOn("rankedSearch") ? rankedMatches : scan;
  return {
    search: (query) => present(find(visible, query), query, flags),
    suggest: (prefix) => suggest(visible, prefix, flags),
  };
}

module.exports = { createApp };
