const assert = require('node:assert/strict');
const test = require('node:test');
const { monotonePath } = require('../src/spline');

test('a peak is flat on top', () => {
  assert.deepEqual(monotonePath([[0, 0], [3, 3], [6, 0]], 1), ['C1 1 2 3 3 3', 'C4 3 5 1 6 0']);
});
