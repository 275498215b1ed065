"use strict";
const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Queue } = require("../src/queue");

test("add gives the job's result", async () => {
  assert.equal(await new Queue().add(async () => 7), 7);
});

test("an urgent job overtakes those that wait", async () => {
  const queue = new Queue();
  const order = [];
  const add = (name, priority) => queue.add(async () => order.push(name), { priority });
  await Promise.all([add("first", 9), add("routine", 0), add("urgent", 5)]);
  assert.deepEqual(order, ["first", "urgent", "routine"]);
});
