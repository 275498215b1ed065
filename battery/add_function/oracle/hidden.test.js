const assert = require("node:assert/strict");
const { add, remove, total } = require(workspace("pantry.js"));

const [rice, tea, salt] = ["rice", "tea", "salt"].map((name) => (count) => ({ name, count }));
const stock = () => [rice(4), tea(2), salt(1)];

test("lowers the count", () => {
  assert.deepEqual(remove(stock(), "rice", 3), [rice(1), tea(2), salt(1)]);
});

test("leaves out an item that reaches zero", () => {
  assert.deepEqual(remove(stock(), "tea", 2), [rice(4), salt(1)]);
});

test("does not touch the given list", () => {
  const list = stock();
  remove(list, "rice", 1);
  remove(list, "salt", 1);
  assert.deepEqual(list, stock());
});

test("refuses an unknown item", () => {
  assert.throws(() => remove(stock(), "flour", 1), RangeError);
});

test("refuses to take more than there is", () => {
  assert.throws(() => remove(stock(), "tea", 3), RangeError);
});

test("works together with add and total", () => {
  assert.equal(total(remove(add(add(stock(), "oil", 5), "tea", 1), "oil", 2)), 11);
});
