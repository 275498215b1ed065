"use strict";
const assert = require("node:assert/strict");
const { test } = require("node:test");
const { priceOrder } = require("../src/total");

test("a small order pays for shipping", () => {
  assert.equal(priceOrder({ items: { "TEA-100": 1 } }).due, 615 + 490);
});

test("a large order ships free", () => {
  assert.equal(priceOrder({ items: { "OIL-500": 5 } }).shipping, 0);
});
