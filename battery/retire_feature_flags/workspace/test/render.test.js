const assert = require('node:assert/strict');
const test = require('node:test');
const { render } = require('../src');

test('a chart has a title and a mark for each point', () => {
  const svg = render({ title: 'A & B', series: [{ mark: 'dot', points: [[1, 2], [2, 3000]] }] });
  assert.match(svg, />A &amp; B</);
  assert.match(svg, />3k</);
  assert.equal(svg.match(/<circle/g).length, 2);
});
