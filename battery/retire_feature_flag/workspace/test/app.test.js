"use strict";
const assert = require("node:assert/strict");
const { test } = require("node:test");
const { createApp } = require("../src/app");

const articles = [
  { title: "Billing", body: "Pay by card. Reset your plan at any time.", views: 5 },
  { title: "Reset a password", body: "Open the settings.", views: 9 },
];
const titles = ({ results }) => results.map(({ title }) => title);

test("the best match comes first", () => {
  const app = createApp(articles, { rankedSearch: true });
  assert.deepEqual(titles(app.search("reset")), ["Reset a password", "Billing"]);
});

test("results are in title order", () => {
  const app = createApp(articles, { rankedSearch: false });
  assert.deepEqual(titles(app.search("reset")), ["Billing", "Reset a password"]);
});

test("suggestions ignore case", () => {
  assert.deepEqual(createApp(articles).suggest("BIL"), ["Billing"]);
});
