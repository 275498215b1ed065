import assert from "node:assert/strict";
import { test } from "node:test";
import { Board } from "../src/board.js";

test("a card keeps its tags when it moves", () => {
  const board = new Board(["todo", "done"]);
  const id = board.add("todo", "Order paper");
  board.tag(id, "office");
  board.move(id, "done");
  assert.deepEqual(board.toJSON(), {
    todo: [],
    done: [{ id, title: "Order paper", tags: ["office"] }],
  });
});

test("clearing a column announces each removal", () => {
  const board = new Board(["todo"]);
  const ids = [board.add("todo", "Order paper"), board.add("todo", "Water plants")];
  const events = [];
  board.onChange((event) => events.push(event));
  board.clear("todo");
  assert.deepEqual(events, ids.map((id) => ({ type: "remove", id })));
});
