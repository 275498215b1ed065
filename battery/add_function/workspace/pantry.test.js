const assert = require("node:assert/strict");
const { test } = require("node:test");
const { add, total } = require("./pantry.js");

test("adding twice adds up", () => {
  assert.equal(total(add(add([], "rice", 2), "rice", 3)), 5);
});
