import assert from "node:assert/strict";

const { Board } = await import(workspace("src/board.js"));

const picture = (board) => JSON.parse(JSON.stringify(board));

function boardWithCards(count, options) {
  const board = new Board(["todo", "done"], options);
  for (let n = 1; n <= count; n++) board.add("todo", `card ${n}`);
  return board;
}

function timesThatItWorks(action) {
  let times = 0;
  while (times < 99 && action() === true) times++;
  return times;
}

test("every change is one step, back and forth", () => {
  const board = boardWithCards(0);
  const changes = [
    ...["a", "b", "c"].map((title) => () => board.add("todo", title)),
    () => board.tag(2, "red"),
    () => board.tag(2, "big"),
    () => board.move(3, "todo", 0),
    () => board.move(1, "done"),
    () => board.move(2, "done", 0),
    () => board.remove(2),
    () => board.move(3, "done"),
    () => board.clear("done"),
  ];
  const pictures = [picture(board)];
  for (const change of changes) {
    change();
    pictures.push(picture(board));
  }
  for (let round = 0; round < 2; round++) {
    for (const expected of pictures.slice(0, -1).reverse()) {
      assert.deepEqual([board.undo(), picture(board)], [true, expected]);
    }
    assert.equal(board.undo(), false);
    for (const expected of pictures.slice(1)) {
      assert.deepEqual([board.redo(), picture(board)], [true, expected]);
    }
    assert.equal(board.redo(), false);
  }
});

test("restored cards can be changed as before", () => {
  const board = boardWithCards(1);
  board.tag(1, "red");
  board.remove(1);
  board.undo();
  board.tag(1, "red");
  board.tag(1, "big");
  board.move(1, "done");
  assert.deepEqual(picture(board).done, [{ id: 1, title: "card 1", tags: ["red", "big"] }]);
});

test("a new change discards what could be redone", () => {
  const board = boardWithCards(2);
  board.undo();
  board.tag(1, "red");
  assert.equal(board.redo(), false);
});

test("a call that throws is no step", () => {
  const board = boardWithCards(2);
  board.undo();
  assert.throws(() => board.add("nowhere", "card"), RangeError);
  assert.throws(() => board.move(1, "nowhere"), RangeError);
  assert.throws(() => board.tag(9, "red"), RangeError);
  assert.throws(() => board.remove(9), RangeError);
  assert.throws(() => board.clear("nowhere"), RangeError);
  assert.equal(board.redo(), true);
  assert.equal(timesThatItWorks(() => board.undo()), 2);
});

test("a call that changes nothing is no step", () => {
  const board = boardWithCards(2);
  board.tag(1, "red");
  board.remove(2);
  board.undo();
  board.tag(1, "red");
  board.move(1, "todo", 0);
  board.move(2, "todo");
  board.clear("done");
  assert.equal(board.redo(), true);
  assert.equal(timesThatItWorks(() => board.undo()), 4);
});

test("only the latest steps are kept", () => {
  for (const [options, kept] of [[undefined, 50], [{ historyLimit: 3 }, 3]]) {
    const board = boardWithCards(55, options);
    assert.equal(timesThatItWorks(() => board.undo()), kept);
    assert.equal(picture(board).todo.length, 55 - kept);
    assert.equal(timesThatItWorks(() => board.redo()), kept);
  }
});

test("ids are not given out twice", () => {
  const board = boardWithCards(2);
  board.undo();
  assert(![1, 2].includes(board.add("todo", "new")));
});

test("listeners hear of each undo and redo once, afterwards", () => {
  const board = boardWithCards(2);
  board.clear("todo");
  const heard = [];
  board.onChange((event) => heard.push([event, picture(board).todo.length]));
  board.undo();
  board.redo();
  board.redo();
  assert.deepEqual(heard, [[{ type: "undo" }, 2], [{ type: "redo" }, 0]]);
});

test("the existing events are the same", () => {
  const board = boardWithCards(1);
  const heard = [];
  board.onChange(({ type, id }) => heard.push(`${type} ${id}`));
  board.add("todo", "new");
  board.tag(1, "red");
  board.tag(1, "red");
  board.move(1, "todo");
  board.clear("todo");
  assert.deepEqual(heard, ["add 2", "tag 1", "tag 1", "move 1", "remove 2", "remove 1"]);
});
