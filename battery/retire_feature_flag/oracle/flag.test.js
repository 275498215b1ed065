"use strict";
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { existsSync, readFileSync, readdirSync } = require("node:fs");
const { createApp } = require(workspace("src/app.js"));

const read = (path) => readFileSync(workspace(path), "utf8");
const filesIn = (folder) =>
  readdirSync(workspace(folder), { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? filesIn(`${folder}/${entry.name}`) : [`${folder}/${entry.name}`],
  );

const articles = [
  { title: "Billing", body: "Pay by card. Reset your plan.", views: 1 },
  { title: "Reset a password", body: "Open the settings.", views: 2 },
  { title: "Restore a backup", body: "Reset, then reset again.", views: 9 },
  { title: "Themes", body: "Reset the colours.", views: 3 },
  { title: "Reset a key", body: "Reset it.", views: 4, draft: true },
];
const titles = ({ results }) => results.map(({ title }) => title);

test("search behaves as with the flag on", () => {
  for (const flags of [undefined, { rankedSearch: false }]) {
    const app = createApp(articles, flags);
    assert.deepEqual(app.search("how to reset"), {
      results: [
        { title: "Reset a password", summary: "Open the settings." },
        { title: "Restore a backup", summary: "Reset, then reset again." },
        { title: "Billing", summary: "Reset your plan." },
      ],
    });
    assert.deepEqual(app.search("printer"), { results: [], hint: "Try fewer words." });
    assert.deepEqual(app.suggest("r"), []);
    assert.deepEqual(app.suggest("re"), ["Reset a password", "Restore a backup"]);
  }
});

test("the other flags stay and work", () => {
  assert.deepEqual(JSON.parse(read("flags.json")), { rankedSuggestions: false, showDrafts: false });
  const popular = createApp(articles, { rankedSuggestions: true }).suggest("re");
  assert.deepEqual(popular, ["Restore a backup", "Reset a password"]);
  const found = titles(createApp(articles, { showDrafts: true }).search("reset"));
  assert.deepEqual([found[0], found.length], ["Reset a key", 5]);
});

test("the flag's name is gone", () => {
  const files = [...filesIn("src"), ...filesIn("test"), "flags.json", "README.md"];
  assert.deepEqual(files.filter((path) => read(path).includes("rankedSearch")), []);
});

test("unused modules are gone", () => {
  const unused = ["src/search/scan.js", "src/search/pattern.js"];
  assert.deepEqual(unused.filter((path) => existsSync(workspace(path))), []);
});

test("unused functions are gone", () => {
  const code = filesIn("src").map(read).join("\n").replace(/\/\/.*|\/\*[^]*?\*\//g, "");
  assert.equal(code.match(/\b(scan|toPattern|pinnedFirst|firstSentence|truncate)\b/g), null);
});

test("what is still used is where it was", () => {
  const kept = {
    "flags.js": ["createFlags"],
    "order.js": ["byTitle", "byViews"],
    "present.js": ["present"],
    "search/ranked.js": ["rankedMatches"],
    "search/stop-words.js": ["withoutStopWords"],
    "suggest.js": ["suggest"],
    "text.js": ["excerptAround", "fold", "words"],
  };
  for (const [file, names] of Object.entries(kept)) {
    const exported = require(workspace(`src/${file}`));
    for (const name of names) assert.equal(typeof exported[name], "function", name);
  }
});

test("the remaining tests are kept and pass", () => {
  const files = filesIn("test").filter((path) => path.endsWith(".js"));
  const tests = files.map(read).join("\n");
  assert.match(tests, /\.search\(/);
  assert.match(tests, /\.suggest\(/);
  for (const path of files) execFileSync(process.execPath, [path]);
});
