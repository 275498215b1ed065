"use strict";
const assert = require("node:assert/strict");
const { test } = require("node:test");
const { toPattern } = require("../src/search/pattern");

test("terms match in any order", () => {
  assert.match("reset a password", toPattern(["password", "reset"]));
});
